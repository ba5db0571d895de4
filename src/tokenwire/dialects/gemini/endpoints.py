"""Gemini's model list and token count."""

from ...model.blocks import JSONObject
from ..endpoints import Endpoint, Facts

_MODELS = "/v1(?:alpha|beta)/models"


def _model(name: str) -> JSONObject:
    methods = ["generateContent", "countTokens"]
    return {"name": f"models/{name}", "displayName": name, "supportedGenerationMethods": methods}


def _models(facts: Facts) -> JSONObject:
    return {"models": [_model(name) for name in facts.models]}


ENDPOINTS = (
    Endpoint("POST", ":countTokens", lambda facts: {"totalTokens": facts.tokens}),
    Endpoint("GET", _MODELS, _models),
    Endpoint("GET", f"{_MODELS}/(?P<model>.+)", lambda facts: _model(facts.models[0])),
)
