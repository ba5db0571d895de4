"""The fields of a parsed request that we do not model, which wait in `Request.extra`.

A target of the sender's dialect gets them back. For any other, each is one of three things:

- advice, such as `metadata`, which does not shape the reply and is left out;
- a setting, such as `logit_bias`, which is refused unless settings may be dropped;
- substance, such as `mcp_servers`, which is always refused.

A field inside an object is named by a dotted path, such as "text.verbosity".
"""

import re
from collections.abc import Collection

from ...model.blocks import JSONObject

_ADVICE = frozenset(
    """metadata user safety_identifier store service_tier stream_options prompt_cache_key
    prompt_cache_retention prompt_cache_options cache_control context_management
    inference_geo speed prediction thinking output_config usage""".split()
)
_SUBSTANCE = re.compile(
    "^tools$|^functions$|mcp|search|plugins|container|documents|data_sources|^prompt(Variables)?$"
    "|(response|output)_format|[sS]chema|grammar|guided_|structured_output|guardrail|[.]format$"
)


def is_substance(name: str) -> bool:
    """Whether a field holds tools, turns, a guardrail or an output schema."""
    return _SUBSTANCE.search(name) is not None


def names_that_matter(fields: JSONObject, advice: Collection[str]) -> set[str]:
    """The fields that ask for something, and are not advice in all dialects or in this `advice`."""
    own = {name: value for name, value in fields.items() if name not in _ADVICE}
    return _names_outside(own, advice, "")


def _names_outside(fields: JSONObject, advice: Collection[str], prefix: str) -> set[str]:
    names = set()
    for key, value in fields.items():
        name = prefix + key
        if not value or name in advice:
            continue
        if isinstance(value, dict) and any(path.startswith(f"{name}.") for path in advice):
            names |= _names_outside(value, advice, f"{name}.")
        else:
            names.add(name)
    return names


def without(fields: JSONObject, path: str) -> JSONObject:
    """A copy of the fields that lacks the one at a dotted path."""
    name, _, rest = path.partition(".")
    others = {key: value for key, value in fields.items() if key != name}
    if rest and isinstance(fields.get(name), dict):
        others[name] = without(fields[name], rest)
    return others


def text_in(extra: JSONObject | None, key: str) -> str:
    """A part's extra field if it is text, or else "". A client can put any JSON there."""
    value = extra.get(key) if extra else None
    return value if isinstance(value, str) else ""
