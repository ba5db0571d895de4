"""What Ollama's clients ask before they chat."""

from ...model.blocks import JSONObject
from ..endpoints import Endpoint, Facts

_VERSION = "0.12.0"
"""Clients compare it with the first release that had what they need, such as `think`."""


def _models(facts: Facts) -> JSONObject:
    common = {"modified_at": "1970-01-01T00:00:00Z", "size": 0, "digest": "", "details": {}}
    return {"models": [{"name": name, "model": name, **common} for name in facts.models]}


def _show(facts: Facts) -> JSONObject:
    # Some clients offer no tools unless this says that the model takes them.
    return {"capabilities": ["completion", "tools"], "details": {}, "model_info": {}}


ENDPOINTS = (
    Endpoint("GET", "/api/tags", _models),
    Endpoint("POST", "/api/show", _show),
    Endpoint("GET", "/api/version", lambda facts: {"version": _VERSION}),
)
