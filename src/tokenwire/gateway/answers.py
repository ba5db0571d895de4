"""The responses that a gateway gives with no call upstream: lists, counts and refusals."""

import math
import re
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

import attrs

from ..dialects.dialect import Dialect, load, path_ends_in
from ..dialects.endpoints import Facts
from ..dialects.registry import all_dialects
from ..encoding.encoder import JSON_TYPE, Encoder
from ..json.codec import dumps, loads
from ..json.repair import BadJSON
from ..model.errors import ErrorKind, ProviderError, RequestError
from ..model.events import Failed
from ..model.http import without_query
from ..model.limits import DEFAULT_LIMITS

_BYTES_A_TOKEN = 3.5
"""Prose has about four. An agent that counts too many compacts early, which is the lesser harm."""
_TOKENS_AN_ATTACHMENT = 1600
_is_base64 = re.compile(r"(data:[^,]{0,200},)?[A-Za-z0-9+/_=-]{1000}").match
_KINDS = {401: ErrorKind.AUTH, 403: ErrorKind.AUTH, 404: ErrorKind.NOT_FOUND, 500: ErrorKind.SERVER}
_USUAL_DIALECT = "openai-chat"


@attrs.frozen
class Answer:
    """A whole HTTP response."""

    status: int
    headers: dict[str, str]
    body: bytes


def dialect_at(path: str) -> Dialect | None:
    """The dialect of the clients that ask for a reply at this path."""
    path = without_query(path)
    served = (dialect for dialect in all_dialects() if dialect.parser and dialect.writer)
    return next((dialect for dialect in served if path_ends_in(path, dialect.paths)), None)


def refusal(path: str, status: int, text: str) -> Answer:
    """An error of the gateway's own, in the dialect that the path suggests."""
    dialect = dialect_at(path)
    kind = _KINDS.get(status, ErrorKind.INVALID_REQUEST)
    encoder = Encoder(dialect.name if dialect else _USUAL_DIALECT, stream=False, path=path)
    body = encoder.encode(Failed(ProviderError(text, kind=kind, status=status)))
    return Answer(status, encoder.headers, body)


def own_answer(
    method: str, path: str, headers: Mapping[str, str], body: bytes, models: Sequence[str]
) -> Answer | None:
    """The answer to a question that needs no model, or `None` if this is not one.

    Raises `RequestError` if its body is not JSON.
    """
    path = without_query(path)
    if path in ("", "/") and method in ("GET", "HEAD"):  # agents check that the server is up
        return Answer(200, {"content-type": "text/plain"}, b"tokenwire is running\n")
    fitting = []
    for dialect in all_dialects():
        for endpoint in load(dialect.endpoints) or ():
            if endpoint.method == method and (
                endpoint.header is None or endpoint.header in headers
            ):
                if found := re.search(f"(?:{endpoint.path})/?$", path):
                    fitting.append((endpoint, found))
    if not fitting:
        return None
    # The one that explains most of the path is meant.
    endpoint, found = min(fitting, key=lambda each: each[1].start())
    if named := found.groupdict().get("model"):
        models = [unquote(named)]
    answer = endpoint.answer(Facts(models, _estimated_tokens(body)))
    return Answer(200, {"content-type": JSON_TYPE}, dumps(answer))


def _estimated_tokens(body: bytes) -> int:
    try:
        waiting = [loads(body or b"{}", DEFAULT_LIMITS.max_depth)[0]]
    except BadJSON as fault:
        raise RequestError(f"the request body is not valid JSON: {fault}") from None
    tokens = 0.0
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += [*value, *value.values()]
        elif isinstance(value, list):
            waiting += value
        elif isinstance(value, str) and _is_base64(value):
            tokens += _TOKENS_AN_ATTACHMENT
        else:
            tokens += len(str(value).encode(errors="replace")) / _BYTES_A_TOKEN
    return math.ceil(tokens)
