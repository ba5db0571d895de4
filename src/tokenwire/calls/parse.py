"""A vendor's request body to a `Request`."""

from ..dialects.registry import part
from ..json.codec import loads
from ..json.repair import BadJSON
from ..model.blocks import JSONObject
from ..model.errors import RequestError
from ..model.limits import DEFAULT_LIMITS
from ..model.message import Origin
from ..model.request import Request


def parse_request(
    dialect: str, body: JSONObject | bytes | str, *, provider: str | None = None
) -> Request:
    """The inverse of `Provider.build`. Fields that we do not model are kept in `Request.extra`.

    `provider` says whose signatures the history holds. By default it is the dialect's own vendor.
    """
    parse = part(dialect, "parser")
    try:
        if not isinstance(body, dict):
            data = body.encode(errors="replace") if isinstance(body, str) else bytes(body)
            body = loads(data.removeprefix(b"\xef\xbb\xbf"), DEFAULT_LIMITS.max_depth)[0]
        request: Request = parse(body, Origin(dialect, provider))
    except BadJSON as fault:
        raise RequestError(f"the request body is not valid JSON: {fault}") from None
    return request
