"""What a dialect's reader must do."""

from collections.abc import Mapping
from typing import Any, ClassVar

from ..assembly.assembler import Assembler
from ..model.blocks import JSONObject
from ..model.message import StopReason


class Reported(Exception):
    """Raised by a reader when a frame is the provider's report of a failure.

    The decoder classifies it, and gives `Failed` with a `ProviderError`.

    Args:
        body: The report, as parsed JSON or as text.
        name: The type of failure, if the envelope names it apart from the body.
        status: An HTTP status, if the frame has one in place of a response's head.
        headers: The same for HTTP headers.
    """

    def __init__(
        self,
        body: Any,
        name: str | None = None,
        *,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.body = body
        self.name = name
        self.status = status
        self.headers = headers


class Unrecognised(Exception):
    """Raised by a reader for JSON that it does not model. The decoder works out what it is."""


class Reader:
    """Says what one vendor's JSON means, by calling an `Assembler`.

    A dialect subclasses this, and gives `proof` and `event`. A new reader is made for each
    response. It sees every frame, so it may keep any state that it likes.

    Attributes:
        out: The assembler to call.
        proof: Words for what a whole stream ends with, which go into error messages.
        has_final_proof: False if more content may follow the proof, so that a broken connection
            voids it.
        own_names: How the names of its server-sent events begin. Under any other name, data need
            not be JSON.
    """

    proof: ClassVar[str]
    has_final_proof: ClassVar[bool] = True
    own_names: ClassVar[tuple[bytes, ...]] = (b"message",)

    def __init__(self, out: Assembler) -> None:
        self.out = out

    @staticmethod
    def recognises(payload: JSONObject) -> bool:
        """Whether this is one of the dialect's own frames, streamed or not, for detection."""
        return False

    def event(self, payload: bytes, name: bytes) -> None:
        """Read one frame of a stream. `name` is what its envelope calls it, if anything.

        Raises:
            Reported: The frame is the provider's report of a failure.
            Unrecognised: The frame is not one of this dialect's.
            MalformedError: The frame breaks the rules. `Assembler.malformed` makes the error.
        """
        raise NotImplementedError

    def document(self, payload: bytes) -> None:
        """Read bare JSON: an unstreamed reply, or a line of NDJSON."""
        self.event(payload, b"")

    def done_marker(self) -> None:
        """Read `data: [DONE]`, which gateways add to dialects that have no such thing."""

    def end(self) -> None:
        """Input ended after the proof of completion, and `Done` is about to be sent."""


def count(counts: Any, key: str) -> int | None:
    """The token count under `key`, or `None` if there is no such number."""
    found = counts.get(key) if type(counts) is dict else None
    if found is None or type(found) is int:
        return found
    return int(found) if type(found) is float else None


def total(main: int | None, other: int | None, third: int | None = None) -> int | None:
    """The sum of counts that a vendor reports apart, or `None` if it reported none."""
    return (main or 0) + (other or 0) + (third or 0) if other or third else main


def base_resp_fails(base_resp: object) -> bool:
    """Whether the status that MiniMax adds to each reply, in any dialect, is a failure."""
    return type(base_resp) is dict and base_resp.get("status_code") not in (None, 0, "0")


def raise_for_base_resp(base_resp: object) -> None:
    """Raise `Reported` if that status is a failure."""
    if base_resp_fails(base_resp):
        raise Reported({"base_resp": base_resp})


def is_error(body: Any) -> bool:
    """Whether JSON that no reader models is a report of failure."""
    if isinstance(body, list):
        return bool(body) and isinstance(body[0], dict) and is_error(body[0])
    return isinstance(body, dict) and bool(
        body.get("error")
        or "error" in (body.get("object"), body.get("type"))
        or body.get("error") in ("", {})
        or (isinstance(body.get("msg"), str) and "code" in body)
        or base_resp_fails(body.get("base_resp"))
        or any(map(body.get, ("errors", "error_message", "error_msg")))
        or body.get("success") is False
        or ("type" not in body and body.get("detail"))
        or (isinstance(body.get("message"), str) and ("code" in body or "type" not in body))
    )


def request_id_in(headers: Mapping[str, str]) -> str | None:
    """The vendor's id for a request, from response headers with lower-case names."""
    names = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")
    return next(filter(None, map(headers.get, names)), None)


def stop_table(**words: str) -> Mapping[str, StopReason]:
    """A vendor's stop words, given as `StopReason` names with the words that mean each."""
    return {word: StopReason[name] for name, spaced in words.items() for word in spaced.split()}
