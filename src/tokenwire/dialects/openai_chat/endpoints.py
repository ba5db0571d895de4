"""OpenAI's model list."""

from ...model.blocks import JSONObject
from ..endpoints import Endpoint, Facts


def _model(name: str) -> JSONObject:
    return {"id": name, "object": "model", "created": 0, "owned_by": "tokenwire"}


def _models(facts: Facts) -> JSONObject:
    return {"object": "list", "data": [_model(name) for name in facts.models]}


ENDPOINTS = (
    Endpoint("GET", "/models", _models),
    Endpoint("GET", "/models/(?P<model>.+)", lambda facts: _model(facts.models[0])),
)
