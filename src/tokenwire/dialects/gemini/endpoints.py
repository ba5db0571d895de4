"""Gemini's model list and token count."""

from ...model.blocks import JSONObject
from ..endpoints import Endpoint, Facts

_MODELS = "/v1(?:alpha|beta)?/models"
_KEY = "x-goog-api-key"


def _model(name: str) -> JSONObject:
    methods = ["generateContent", "countTokens"]
    return {"name": f"models/{name}", "displayName": name, "supportedGenerationMethods": methods}


def _models(facts: Facts) -> JSONObject:
    return {"models": [_model(name) for name in facts.models]}


def _one_model(facts: Facts) -> JSONObject:
    return _model(facts.models[0])


ENDPOINTS = (
    Endpoint("POST", ":countTokens", lambda facts: {"totalTokens": facts.tokens}),
    Endpoint("GET", _MODELS, _models, header=_KEY),
    Endpoint("GET", f"{_MODELS}/(?P<model>.+)", _one_model, header=_KEY),
    Endpoint("GET", "/v1beta/models", _models),  # where the key may be in the query
)
