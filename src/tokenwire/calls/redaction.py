"""Keeps a request's credentials out of its errors, since some servers echo them."""

import re
from collections.abc import Sequence

from ..http.headers import REDACTED
from ..model.errors import DeadlineError, ProviderError, StreamError
from ..model.http import SHORTEST_SECRET

_PLACEHOLDER_WORDS = frozenset(
    """a any api change dummy empty example fake here key lm local me mock my needed no none not
    placeholder required sk studio test token unused used xxx your 123 1234""".split()
)
_is_plain_word = re.compile(r"[A-Za-z][a-z]{0,8}|[A-Z]{1,9}").fullmatch


def is_placeholder(key: str) -> bool:
    """Whether a key is one such as "ollama" or "not-needed", for a server that checks none.

    It guards nothing, and to remove it from other text would change innocent words.
    """
    words = re.split("[-_ ]", key.lower())
    return bool(_is_plain_word(key)) or _PLACEHOLDER_WORDS.issuperset(words)


def without_secrets(text: str, secrets: Sequence[str]) -> str:
    """The text with a mark in place of each secret."""
    for secret in secrets:
        if is_placeholder(secret):
            continue
        text = text.replace(secret, REDACTED)
        # An excerpt may stop in the middle of one.
        start = text.rfind(secret[:SHORTEST_SECRET])
        if start >= 0 and secret.startswith(text[start:]):
            text = text[:start] + REDACTED
    return text


def redact(error: StreamError, secrets: Sequence[str]) -> None:
    """Remove the secrets from every part of an error that could be shown."""
    error.args = (without_secrets(str(error), secrets),)
    error.raw = without_secrets(error.raw.decode("latin-1"), secrets).encode("latin-1")
    if isinstance(error, ProviderError):
        error.detail = without_secrets(error.detail, secrets)
        error.code = error.code and without_secrets(error.code, secrets)
        error.request_id = error.request_id and without_secrets(error.request_id, secrets)
    # A traceback prints the cause, and an HTTP parser's error may quote what it was sent.
    cause = str(error.__cause__)
    if without_secrets(cause, secrets) != cause:
        error.__cause__ = None


def in_brief(error: StreamError) -> str:
    """An error by its kind alone, since in its words a provider may quote the prompt."""
    if isinstance(error, ProviderError):
        return f"{error.kind} (status {error.status})"
    if isinstance(error, DeadlineError):
        return f"the {error.deadline} deadline"
    return type(error).__name__
