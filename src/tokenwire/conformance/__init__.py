"""Checks that a server speaks its dialect as the vendor does. Decoding never imports this."""

from ..dialects.rules.findings import Finding
from .response import check_response

__all__ = ["Finding", "check_response"]
