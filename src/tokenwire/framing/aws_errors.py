"""How Bedrock names and words a failure, whichever dialect travels in its frames."""

from ..model.blocks import JSONObject
from ..model.errors import ErrorKind

_EXCEPTIONS = {
    ErrorKind.RATE_LIMITED: "ThrottlingException",
    ErrorKind.QUOTA_EXHAUSTED: "ServiceQuotaExceededException",
    ErrorKind.OVERLOADED: "ServiceUnavailableException",
    ErrorKind.SERVER: "InternalServerException",
    ErrorKind.AUTH: "AccessDeniedException",
    ErrorKind.NOT_FOUND: "ResourceNotFoundException",
}

UNDECLARED = (ErrorKind.QUOTA_EXHAUSTED, ErrorKind.AUTH, ErrorKind.NOT_FOUND)
"""The kinds for which Bedrock's streaming operations declare no exception frame."""


def exception_name(kind: ErrorKind) -> str:
    """The name by which AWS clients choose their exception's class."""
    return _EXCEPTIONS.get(kind, "ValidationException")


def exception_body(kind: ErrorKind, text: str) -> JSONObject:
    """The JSON of an exception frame or an error response."""
    if kind is ErrorKind.CONTEXT_OVERFLOW:
        text = f"Input is too long: {text}"  # clients know an overflow only by these words
    return {"message": text}
