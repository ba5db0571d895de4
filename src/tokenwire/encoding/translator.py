"""One dialect's response bytes to another's."""

from typing import Unpack

from ..decoding.decoder import Chunk, Decoder, ResponseOptions
from ..framing.splitter import as_bytes
from ..model.errors import StreamError
from ..model.limits import DEFAULT_LIMITS
from .encoder import Encoder
from .forwarder import Forwarder


class Translator:
    """Translates as the bytes arrive. A cut or failed source ends in the target's own error.

    Within one dialect, the source's own frames are passed on, unless an option changes the reply.
    It takes `Decoder`'s keywords, and `Encoder`'s `stream`, `model` and `created`.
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
        """Has the usage and the verdict."""
        self._encoder = Encoder(
            target,
            stream=stream,
            source=source,
            model=model,
            created=created,
            limits=options.get("limits", DEFAULT_LIMITS),
        )
        if not 200 <= (status := options.get("status", 200)) < 300:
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
        return self._encoder.headers

    @property
    def done(self) -> bool:
        """Whether the target's response has ended, so that there is no need to read more."""
        return self._encoder.done

    @property
    def error(self) -> StreamError | None:
        """What the target's response ended with: the source's error, or one in translating."""
        return self._encoder.error

    def feed(self, chunk: Chunk) -> bytes:
        """Take the source's next bytes, and return those to send on, which may be none."""
        data = chunk if type(chunk) is bytes else as_bytes(chunk)
        return self._forwarder.write(data, self.decoder.feed(data))

    def finish(self, cause: BaseException | None = None) -> bytes:
        """Mark the end of input, and return the last bytes. `cause` is why it stopped early."""
        return self._forwarder.write(b"", self.decoder.finish(cause))
