"""Anthropic's model list and token count."""

from collections.abc import Sequence

from ...model.blocks import JSONObject
from ..endpoints import Endpoint, Facts

_VERSION = "anthropic-version"


def _model(name: str) -> JSONObject:
    return {"type": "model", "id": name, "display_name": name, "created_at": "1970-01-01T00:00:00Z"}


def _models(facts: Facts) -> JSONObject:
    names: Sequence[str | None] = facts.models or [None]
    data = [_model(name) for name in facts.models]
    return {"data": data, "has_more": False, "first_id": names[0], "last_id": names[-1]}


ENDPOINTS = (
    Endpoint("POST", "/messages/count_tokens", lambda facts: {"input_tokens": facts.tokens}),
    Endpoint("GET", "/v1/models", _models, header=_VERSION),
    Endpoint("GET", "/v1/models/(?P<model>.+)", lambda f: _model(f.models[0]), header=_VERSION),
)
