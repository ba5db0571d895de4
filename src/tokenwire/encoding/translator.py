"""One dialect's response bytes to another's."""

from typing import Unpack

from ..decoding.decoder import Chunk, Decoder, ResponseOptions
from ..framing.splitter import as_bytes
from ..model.errors import StreamError
from ..model.limits import DEFAULT_LIMITS
from .encoder import Encoder
from .forwarder import Forwarder


class Translator:
    r"""Turns one dialect's response into another's as the bytes arrive. It does no I/O.

    Give each chunk to `feed`, call `finish` when the input ends, and send on what both return. A
    cut or failed source ends in the target's own error. `Encoder` has the rules of what is written.

    Within one dialect the source's own bytes are passed on, a whole frame at a time. The response
    is written anew only if its form has to change, or if you give ``model``, ``markup`` or
    ``tool_names``.

    With ``retain=False``, a streamed translation keeps only the open calls and the blocks that wait
    for them. An unstreamed or Responses target keeps the whole reply, which its last bytes repeat.
    Past ``Limits.max_message_size``, the target ends in an error and `error` is a `LimitError`.

    Args:
        source: The dialect to read. The source may be streamed or not.
        target: The dialect to write.
        stream: If false, one JSON body is written when the source ends.
        model: Replaces the model's name.
        created: The Unix time to report, since there is no clock here.
        **options: The keywords of `Decoder`. Give the source's ``status`` and ``headers``, so that
            an error response keeps its kind and its retry delay.

    Attributes:
        decoder: The source's `Decoder`, which has its usage and verdict with no second decode.

    Raises:
        ValueError: A dialect is unknown.
        RequestError: The target was registered with no writer.

    Example:
        >>> from tokenwire import Translator
        >>> translator = Translator("ollama", "anthropic")
        >>> sent = translator.feed(b'{"message":{"content":"Hi"},"done":false}\n')
        >>> b'"text":"Hi"' in sent
        True
        >>> print(translator.finish().decode().splitlines()[0])  # the source was cut
        event: error
        >>> type(translator.error).__name__
        'TruncatedError'
    """

    __slots__ = ("_encoder", "_forwarder", "decoder")

    def __init__(
        self,
        source: str,
        target: str,
        *,
        stream: bool = True,
        model: str | None = None,
        created: int = 0,
        **options: Unpack[ResponseOptions],
    ) -> None:
        self.decoder = Decoder(source, **options)
        self._encoder = Encoder(
            target,
            stream=stream,
            source=source,
            model=model,
            created=created,
            limits=options.get("limits", DEFAULT_LIMITS),
        )
        status = options.get("status", 200)
        if not 200 <= status < 300:
            self._encoder.expect_error(status)
        is_changed = model or options.get("markup") or options.get("tool_names")
        may_pass = source == target and not is_changed
        self._forwarder = Forwarder(self.decoder, self._encoder, may_pass=may_pass)

    @property
    def status(self) -> int:
        """The HTTP status to send on. It and `headers` are final once any bytes are out."""
        return self._encoder.status

    @property
    def headers(self) -> dict[str, str]:
        """The HTTP headers to send on, with `status` and the first bytes."""
        return self._encoder.headers

    @property
    def done(self) -> bool:
        """Whether the target's response has ended, so that there is no need to read more."""
        return self._encoder.done

    @property
    def error(self) -> StreamError | None:
        """The error that the target's response ended with, or `None`.

        It is the source's error, or one in translating. So it can be set although `decoder` ended
        in `Done`.
        """
        return self._encoder.error

    def feed(self, chunk: Chunk) -> bytes:
        """Take the source's next bytes, and return those to send on, which may be none.

        Any split of the source gives the same bytes. Bad input does not raise: it ends the target
        in an error, and sets `done` and `error`.
        """
        data = chunk if type(chunk) is bytes else as_bytes(chunk)
        return self._forwarder.write(data, self.decoder.feed(data))

    def finish(self, cause: BaseException | None = None) -> bytes:
        """Mark the end of the source, and return the last bytes to send.

        Always call it, because it writes the error for a source that was cut.

        Args:
            cause: The exception that stopped the source early, if one did.
        """
        return self._forwarder.write(b"", self.decoder.finish(cause))
