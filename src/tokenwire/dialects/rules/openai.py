"""The error body that OpenAI defined, and that its dialects share."""

from .shapes import Shape


class _Error(Shape):
    message: str
    type: str
    code: str | None = None
    param: str | None = None


class OpenAIError(Shape):
    """`ErrorObject` in the SDK, under "error"."""

    error: _Error
