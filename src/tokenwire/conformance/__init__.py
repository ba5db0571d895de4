"""Checks that a server speaks its dialect as the vendor does. Decoding never imports this."""

from ..dialects.rules.departures import Departure
from .response import check_response

__all__ = ["Departure", "check_response"]
