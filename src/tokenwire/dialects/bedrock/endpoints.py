"""Bedrock's token count."""

from ..endpoints import Endpoint

ENDPOINTS = (Endpoint("POST", "/count-tokens", lambda facts: {"inputTokens": facts.tokens}),)
