"""A provider's error, from any of the envelopes that vendors and gateways put it in."""

import email.utils
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..json.repair import mend_surrogates
from ..model.errors import ProviderError
from .error_kinds import kind_of
from .reader import request_id_in

_UNIT_SECONDS = {"ms": 0.001, "mi": 60.0, "m": 60.0, "h": 3600.0, "s": 1.0}
_DURATION_PART = r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|milli|mi|m(?!o)|h|s)[a-z]*"
_INNER_KEYS = ("error", "errors", "detail", "details", "violations", "innererror", "base_resp")
_RARE_MESSAGE_KEYS = ("status_msg", "error_message", "error_msg", "title")
_MAX_MESSAGE = 1000


def classify(
    body: Any, status: int, headers: Mapping[str, str], name: str | None = None
) -> ProviderError:
    """The error for a parsed body (or its text), whether it came with a status or in a stream.

    `headers` have lower-case names. `name` is the type of an event-stream exception.
    """
    layers = list(_layers(body))
    message = _message(body, layers)
    name = name or headers.get("x-amzn-errortype", "").partition(":")[0]
    codes = [name] if name else []
    codes += _codes(layers)
    failed_by_status = not 200 <= status < 300
    kind = kind_of(codes, status if failed_by_status else _inner_status(layers), message, layers)
    # The headers of a 200 were written before the failure, and say nothing about it.
    advice = headers if failed_by_status else {}
    ids = [request_id_in(headers), *(layer.get("request_id") for layer in layers)]
    where = f"HTTP {status}" if failed_by_status else "in the response"
    if 300 <= status < 400:
        message = "the server sent a redirect, which is not followed; check base_url"
    return ProviderError(
        f"provider error ({kind}, {where}): {_one_line(message) or 'no message'}",
        kind=kind,
        status=status,
        detail=_one_line(message),
        code=_one_line(codes[0]) if codes else None,
        retry_after=_retry_after(advice, layers, message),
        request_id=next((_one_line(id) for id in ids if id and isinstance(id, str)), None),
        should_retry={"true": True, "false": False}.get(advice.get("x-should-retry", "")),
    )


def titled_page(text: str) -> str | None:
    """Words for an HTML page, such as a gateway's, if it has a title to say what it is."""
    title = re.search(r"(?i)<title>([^<]{1,200})", text[:4096])
    return f"an HTML page titled {title[1].strip()!r}" if title else None


def _layers(body: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
    """The objects of an error's envelope, each after the more exact ones inside it."""
    if depth > 6:
        return
    if isinstance(body, list):
        for item in body[:16]:
            yield from _layers(item, depth + 1)
    elif isinstance(body, dict):
        for key in _INNER_KEYS:
            yield from _layers(body.get(key), depth + 1)
        yield body


def _message(body: Any, layers: list[dict[str, Any]]) -> str:
    """The error's own words, from the outermost object that has the most usual key for them."""
    if isinstance(body, str):
        return titled_page(body) or body[:_MAX_MESSAGE]
    for key in ("message", "Message", "error", "detail", "msg", *_RARE_MESSAGE_KEYS):
        for layer in reversed(layers):
            text = layer.get(key)
            if text and isinstance(text, str):
                # OpenRouter says "Provider returned error", with the real words in metadata.raw.
                metadata = layer.get("metadata")
                raw = metadata.get("raw") if isinstance(metadata, dict) else None
                return (f"{text}: {raw}" if isinstance(raw, str) else text)[:_MAX_MESSAGE]
    return ""


def _one_line(text: str) -> str:
    """Text that is safe in a log or terminal."""
    words = " ".join(mend_surrogates(text[:_MAX_MESSAGE]).split())
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in words)


def _codes(layers: list[dict[str, Any]]) -> Iterator[str]:
    """Every word in the body that may name the error, the most exact first."""
    for layer in layers:
        for key in ("error_code", "reason", "code", "type", "status", "__type", "error_type"):
            code = layer.get(key)
            if isinstance(code, str) and code not in ("", "error"):
                yield code[:100].rpartition("#")[2]
        if "status_msg" in layer and layer.get("status_code"):
            yield str(layer["status_code"])[:100]


def _inner_status(layers: list[dict[str, Any]]) -> int | None:
    """An HTTP status that the body gives, as OpenRouter's `error.code` does in a stream."""
    for layer in layers:
        for key in ("status_code", "code", "status"):
            value = layer.get(key)
            if isinstance(value, (int, str)) and re.fullmatch("[45][0-9][0-9]", str(value)):
                return int(value)
    return None


def _retry_after(
    headers: Mapping[str, str], layers: list[dict[str, Any]], message: str
) -> float | None:
    """The seconds to wait: from a header, or else from a field, or else from the message."""
    for name, unit in (("retry-after-ms", 1000), ("x-amz-retry-after", 1000), ("retry-after", 1)):
        value = headers.get(name, "").strip()
        if re.fullmatch(r"\d{1,15}(\.\d{0,20})?", value):
            return float(value) / unit
    try:  # there is no clock here, so a date is measured against the response's own
        parse = email.utils.parsedate_to_datetime
        return max(0.0, (parse(headers["retry-after"]) - parse(headers["date"])).total_seconds())
    except (KeyError, ValueError, TypeError, OverflowError):
        pass
    delays = [layer["retryDelay"] for layer in layers if isinstance(layer.get("retryDelay"), str)]
    hint = re.search(
        rf"(?i)(?:(?:again|retry) (?:in|after)|please wait) ((?:{_DURATION_PART} ?)+)", message
    )
    for text in (*delays, hint[1] if hint else ""):
        parts = re.findall(_DURATION_PART, text[:100].lower())
        if parts:
            return sum(float(n) * _UNIT_SECONDS[unit.replace("milli", "ms")] for n, unit in parts)
    return None
