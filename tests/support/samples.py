import contextlib
import http.client

import attrs

from tokenwire import (
    Decoder,
    Failed,
    Message,
    Reasoning,
    Request,
    StopReason,
    Text,
    ToolCall,
    Usage,
    decode,
    dialect_names,
    user,
)

DIALECTS = dialect_names()
RICH = Message(
    blocks=(
        Reasoning("Two things to do."),
        Text("Voilà \U0001f600, one moment."),
        ToolCall("call_1", "weather", {"city": "Zürich"}),
        ToolCall("call_2", "now", {}),
    ),
    stop_reason=StopReason.TOOL_CALLS,
    usage=Usage(11, 7),
)


def decoded(dialect, chunks, **head):
    return list(decode(dialect, chunks, **head))[-1].message


def calls_of(message):
    return [(call.id, call.name, call.arguments) for call in message.tool_calls]


@attrs.frozen
class Received:
    """A response as a plain HTTP client saw it. `cause` is how reading it failed."""

    dialect: str
    status: int
    headers: dict
    body: bytes
    cause: Exception | None

    def _decoder(self):
        decoder = Decoder(self.dialect, status=self.status, headers=self.headers)
        return decoder, [*decoder.feed(self.body), *decoder.finish(self.cause)]

    @property
    def events(self):
        return self._decoder()[1]

    @property
    def error(self):
        return last.error if isinstance(last := self.events[-1], Failed) else None

    def result(self):
        return self._decoder()[0].result()


@contextlib.contextmanager
def opened(fake, stream=True, **options):
    """The connection and response of one request."""
    built = fake.provider(**options).build(Request(messages=[user("Hi")]), stream=stream)
    connection = http.client.HTTPConnection(fake.url.removeprefix("http://"), timeout=30)
    with contextlib.closing(connection):
        connection.request("POST", built.url.removeprefix(fake.url), built.body, built.headers)
        with connection.getresponse() as response:
            yield connection, response


def send(fake, stream=True, **options):
    body, cause = b"", None
    with opened(fake, stream, **options) as (_, response):
        try:
            while chunk := response.read1():
                body += chunk
        except (OSError, http.client.HTTPException) as error:
            cause = error
    return Received(fake.dialect, response.status, dict(response.getheaders()), body, cause)
