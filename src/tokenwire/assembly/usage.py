"""Counts only grow, so a zero or null in a later frame leaves an earlier value as it is."""

from ..model.blocks import JSONObject

_MOST_KEYS = 64
"""More than any vendor sends. Keys that never repeat must not pile up."""


def merged_usage(earlier: JSONObject, latest: JSONObject, *, is_nested: bool = False) -> JSONObject:
    """A vendor's usage objects as one, with the details one level down merged too."""
    if not earlier or len(earlier) > _MOST_KEYS:
        return latest
    merged = earlier | latest
    for key, value in latest.items():
        if not value:
            if earlier.get(key) is not None:
                merged[key] = earlier[key]
        elif type(value) is dict and not is_nested and type(earlier.get(key)) is dict:
            merged[key] = merged_usage(earlier[key], value, is_nested=True)
    return merged
