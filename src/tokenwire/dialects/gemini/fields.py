"""A request's objects, read by the rules of protobuf's JSON, which allows several spellings.

See https://protobuf.dev/programming-guides/json/.
"""

from typing import Self

import msgspec

from ...model.errors import RequestError
from ..requests.parsing import Fields


class ProtoFields(Fields):
    """Fields by their camelCase names, though the sender may have used snake_case."""

    def __init__(self, data: object, place: str) -> None:
        if isinstance(data, dict) and any("_" in key for key in data):
            data = {_camel_case(key): value for key, value in data.items()}
        super().__init__(data, place)

    def each(self, key: str, *, required: bool = False) -> list[Self]:
        """Google's own examples give one object in place of a list."""
        if isinstance(self.peek(key), dict):
            return [self.inner(key)]
        return super().each(key, required=required)

    def whole_number(self, key: str) -> int | None:
        """An integer, which may be written as 40, 40.0 or "40"."""
        value = self.take(key, int | float | str)
        try:
            return None if value is None else msgspec.convert(value, int, strict=False)
        except (msgspec.ValidationError, UnicodeEncodeError):
            raise RequestError(f"{self.place}.{key} is not a whole number") from None

    def base64(self, key: str) -> str:
        """Bytes in the standard alphabet. The Python SDK uses the URL one, which others refuse."""
        text: str = self.need(key, str)
        return text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4)


def _camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join([word.capitalize() for word in others])
