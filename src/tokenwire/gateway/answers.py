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
from ..json.codec import dumps
from ..model.errors import ErrorKind, ProviderError, RequestError
from ..model.events import Failed
from ..model.http import without_query

_BYTES_A_TOKEN = 3.5
"""Prose has about four. An agent that counts too many compacts early, which is the lesser harm."""
_TOKENS_AN_ATTACHMENT = 1600
_ATTACHMENT = re.compile(
    rb'(?:data|bytes|url|images|ignature|encrypted_content)": ?\[?"(?:data:[^,"]{0,200},)?'
    rb"[A-Za-z0-9+/_=-]{1000,}+"
)
_KINDS = {401: ErrorKind.AUTH, 403: ErrorKind.AUTH, 404: ErrorKind.NOT_FOUND}
_USUAL_DIALECT = "openai-chat"


@attrs.frozen
class Answer:
    """A whole HTTP response."""

    status: int
    headers: dict[str, str]
    body: bytes


class Refused(RequestError):
    """A request that is answered with this status, and goes no further."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def dialect_at(path: str) -> Dialect | None:
    """The dialect of the clients that ask for a reply at this path."""
    path = without_query(path)
    served = (dialect for dialect in all_dialects() if dialect.parser and dialect.writer)
    return next((dialect for dialect in served if path_ends_in(path, dialect.paths)), None)


def refusal(path: str, error: RequestError) -> Answer:
    """An error of the gateway's own, in the dialect that the path suggests."""
    status = error.status if isinstance(error, Refused) else 400
    dialect = dialect_at(path)
    kind = _KINDS.get(status, ErrorKind.INVALID_REQUEST)
    encoder = Encoder(dialect.name if dialect else _USUAL_DIALECT, stream=False, path=path)
    body = encoder.encode(Failed(ProviderError(str(error), kind=kind, status=status)))
    return Answer(status, encoder.headers, body)


def own_answer(
    method: str, path: str, headers: Mapping[str, str], body: bytes, models: Sequence[str]
) -> Answer | None:
    """The answer to a question that needs no model, or `None` if this is not one."""
    path = without_query(path)
    if path in ("", "/") and method in ("GET", "HEAD"):  # agents check that the server is up
        return Answer(200, {"content-type": "text/plain"}, b"tokenwire is running\n")
    fitting = []
    for dialect in all_dialects():
        for endpoint in load(dialect.endpoints) or ():
            if endpoint.method == method and (
                endpoint.header is None or endpoint.header in headers
            ):
                found = re.search(f"(?:{endpoint.path})/?$", path)
                if found:
                    fitting.append((endpoint, found))
    if not fitting:
        return None
    # The one that explains most of the path is meant.
    endpoint, found = min(fitting, key=lambda each: each[1].start())
    named = found.groupdict().get("model")
    if named:
        models = [unquote(named)]
    answer = endpoint.answer(Facts(models, _estimated_tokens(body)))
    return Answer(200, {"content-type": JSON_TYPE}, dumps(answer))


def _estimated_tokens(body: bytes) -> int:
    text, attachments = _ATTACHMENT.subn(b"", body)
    return math.ceil(len(text) / _BYTES_A_TOKEN) + attachments * _TOKENS_AN_ATTACHMENT
