"""The token count of Responses."""

from ...model.blocks import JSONObject
from ..endpoints import Endpoint, Facts


def _count(facts: Facts) -> JSONObject:
    return {"object": "response.input_tokens", "input_tokens": facts.tokens}


ENDPOINTS = (Endpoint("POST", "/responses/input_tokens", _count),)
