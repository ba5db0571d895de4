"""The records of our own format, which is JSON Lines. docs/captures.md describes it."""

from typing import Annotated, TypeAlias

import msgspec

from ..response import HowEnded

FORMAT_VERSION = 1

Seconds: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Header(msgspec.Struct):
    tokenwire_capture: int


class Record(msgspec.Struct, tag_field="type", omit_defaults=True):
    id: int
    """Ties together the records of one attempt, since those of concurrent calls interleave."""
    time: Seconds | None = None


class Carrier(Record):
    """Holds bytes, as text when they are UTF-8 so that a capture can be read and searched."""

    text: str | None = None
    base64: bytes | None = None

    @property
    def content(self) -> bytes:
        if self.text is not None:
            return self.text.encode()
        return self.base64 or b""

    def carry(self, content: bytes) -> None:
        try:
            self.text = content.decode()
        except UnicodeDecodeError:
            self.base64 = content


class Begin(Carrier, tag="request"):
    date: str | None = None
    attempt: int = 1
    dialect: str | None = None
    provider: str | None = None
    method: str = "POST"
    url: str | None = None
    headers: dict[str, str] = {}


class Head(Record, tag="response", kw_only=True):
    status: Annotated[int, msgspec.Meta(ge=100, le=999)]
    headers: dict[str, str] = {}


class Data(Carrier, tag="data"):
    pass


class End(Record, tag="end", kw_only=True):
    how: HowEnded
    detail: str = ""
    deadline: str | None = None


AnyRecord: TypeAlias = Begin | Head | Data | End
