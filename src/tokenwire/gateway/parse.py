"""A vendor's request to a `Request`.

A dialect's parser reads the body. What the path and the headers say is added here, by the facts
that each `Dialect` declares.
"""

import codecs
import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

import attrs

from ..dialects.dialect import Dialect, path_ends_in
from ..dialects.registry import dialect_named
from ..encoding.seals import has_seal, unsealed
from ..http.headers import checked_headers, joined_headers
from ..json.codec import loads
from ..json.repair import BadJSON, mend_surrogates
from ..model.blocks import JSONObject
from ..model.errors import RequestError
from ..model.limits import DEFAULT_LIMITS
from ..model.message import Message, Origin
from ..model.request import Request, Turn
from ..providers.vendors import vendor_named

_LONGEST_PATH = 4096  # Bedrock's model ids, the longest, have up to 2,048 characters


def parse_request(
    dialect: str,
    body: JSONObject | bytes | str,
    *,
    path: str | None = None,
    headers: Mapping[str, str] | Iterable[tuple[str, str]] | None = None,
    provider: str | None = None,
) -> Request:
    """Read a request in a vendor's dialect, and return it as a `Request`.

    This is the inverse of `Provider.build`. Use it in a server, or to load message dicts that you
    already have. Fields that tokenwire does not model are kept in ``Request.extra``. A turn whose
    signatures a gateway sealed gets its real maker's back.

    Args:
        dialect: The dialect that the request is in.
        body: The request's JSON, as a dict, bytes or text.
        path: The URL's path as it was sent, still percent-encoded. Gemini, Bedrock and Vertex name
            the model there, and say there whether to stream.
        headers: The request's headers. Only those that the dialect defines are kept, such as
            ``anthropic-beta``, and never a credential.
        provider: Whose signatures and stored state the request holds. By default they are those of
            the dialect's own vendor.

    Raises:
        RequestError: The dialect is unknown, or the request is not well formed. The message names
            the place.

    Example:
        >>> from tokenwire import parse_request
        >>> body = {"contents": [{"parts": [{"text": "Hi"}]}]}
        >>> path = "/v1beta/models/gemini-3-pro:streamGenerateContent"
        >>> request = parse_request("gemini", body, path=path)
        >>> request.model, request.streamed, request.messages[0].text
        ('gemini-3-pro', True, 'Hi')
    """
    try:
        facts = dialect_named(dialect)
    except ValueError as unknown:
        raise RequestError(str(unknown)) from None
    vendor = None if provider is None else vendor_named(provider)
    if vendor is not None:
        provider = vendor.name  # the name may have been an alias
    request = _parse_body(facts, body, Origin(dialect, provider))
    path = (path or "").partition("?")[0]  # the query may hold a key
    if len(path) > _LONGEST_PATH:
        raise RequestError(f"the path is longer than {_LONGEST_PATH:,} characters")
    path = unquote(path)
    return attrs.evolve(
        request,
        messages=[_restored(turn) for turn in request.messages],
        model=_model_in(path, facts) or request.model,
        streamed=path_ends_in(path, facts.streaming_paths) or request.streamed,
        streams_usage=request.streams_usage is not False,
        vendor_headers=_vendor_headers(request, headers or {}, facts),
    )


def _restored(turn: Turn) -> Turn:
    return unsealed(turn) if isinstance(turn, Message) and has_seal(turn) else turn


def _parse_body(facts: Dialect, body: JSONObject | bytes | str, origin: Origin) -> Request:
    parse = facts.load_parser()
    if isinstance(body, list):
        raise RequestError('the body must be an object: pass a list as {"messages": [...]}')
    try:
        if isinstance(body, str | bytes | bytearray | memoryview):
            data = mend_surrogates(body).encode() if isinstance(body, str) else bytes(body)
            body = loads(data.removeprefix(codecs.BOM_UTF8), DEFAULT_LIMITS.max_depth)[0]
        return parse(body, origin)
    except BadJSON as fault:
        raise RequestError(f"the request body is not valid JSON: {fault}") from None
    except RecursionError:
        raise RequestError("the request body is nested too deeply") from None


def _model_in(path: str, facts: Dialect) -> str | None:
    if facts.model_in_path is None:
        return None
    found = re.search(f"(?:{facts.model_in_path})/?$", path)
    return found[1] if found else None


def _vendor_headers(
    request: Request, headers: Mapping[str, str] | Iterable[tuple[str, str]], facts: Dialect
) -> dict[str, str] | None:
    """The headers that mean something, joined with any that the parser found in the body."""
    pairs = headers.items() if isinstance(headers, Mapping) else headers
    kept = [(name, value) for name, value in pairs if name.lower() in facts.kept_headers]
    kept += (request.vendor_headers or {}).items()
    return dict(checked_headers(joined_headers(kept))) or None
