"""Finds the credentials of a call, to keep them out of its capture.

There are two rules. A credential is removed *where it stands*: in a header, a URL or a field that
is named for one, whatever its value. It is covered *elsewhere*, as in the reply, only if it is a
real secret. So of `postgresql://postgres:postgres@localhost` in a prompt the password is covered,
and the "postgres" of the answer stays.

How real a value must look depends on how sure we are that it is a credential:

    the caller's `secrets`, always
    the call's own key, unless it is a placeholder such as "ollama"
    a value in a place for credentials, if it mixes letters with digits or is long
    any other header or query value, if it looks random

A header or URL loses the value. A body has it covered with as many asterisks, so that byte
offsets and chunk boundaries stay true.
"""

import contextlib
import functools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias
from urllib.parse import quote, unquote

from ..calls.redaction import is_placeholder
from ..http.headers import REDACTED
from ..model.http import PUBLIC_HEADERS, SHORTEST_SECRET, HTTPRequest, is_secret_name

Span: TypeAlias = tuple[int, int]

_MOST_GUESSES = 64
"""Each secret costs a search of both bodies, so a request cannot be allowed any number."""
_LONGEST_GUESS = 8192
_HARMLESS_PARAMETERS = ("alt", "api-version", "beta")
_REDIRECT_HEADERS = ("location", "content-location", "link", "refresh")

# URLs in a body, where JSON may have escaped their slashes and ampersands.
_urls = re.compile(rb':\\?/\\?/((?:[^\s"\\<>]++|\\/|\\u00(?:26|3d))++)').finditer
_password = re.compile(rb"[^/:@]*+:([^/@]++)@").match
_parameters = re.compile(
    rb"(?:[?&;]|\\u0026)([\w-]{1,48})(?:=|\\u003d)((?:[\w%+/=.~-]|\\/|\\u003d)++)"
).finditer
_is_signing_name = re.compile(
    rb"(?i)(?:x-[a-z]{1,8}-|q-)?(?:signature|credential|security-token)|sig|[a-z]{0,8}accesskeyid"
).fullmatch
_is_key_name = re.compile(rb"(?i)(?:auth|key|password|secret|token)\Z").search
_SHORTEST_URL_KEY = 12
"""A shorter `?key=` is more often the name of something."""

# Hosted tools and data sources take credentials of their own inside the request's JSON.
_STRING = rb'"((?:[^"\\]++|\\.)*+)"'
_field_names = re.compile(rb'"([\w-]{1,64})"\s*:\s*(?=["{])').finditer
_string = re.compile(_STRING).match
_flat_object = re.compile(rb'\{(?:[^{}"]++|%b)*+' % _STRING).match
_pairs = re.compile(rb'"([\w-]{1,64})"\s*:\s*' + _STRING).finditer
# `is_secret_name` is too wide here: an "author" or a "key" in a tool call would be lost.
_is_credential_field = re.compile(
    rb"(?i)(?:(?:access|account|api|private|secret|subscription)[_-]?key"
    rb"|(?:access|api|auth|authorization|bearer|refresh|security|session)[_-]?token"
    rb"|authorization|connection[_-]?string|password|secret|^cookie)\Z"
).search
_is_headers_field = re.compile(rb"(?i)(?:headers|authentication)\Z").search

_is_form = re.compile(rb"[\w.%-]{1,64}=\S*+").fullmatch
_form_fields = re.compile(rb"(?:\A|&)([\w.%-]{1,64})=([^&]++)").finditer

# Every field has a quote, every form an equals sign and every URL a "://". Few headers have any.
_may_have_places = re.compile(rb'["=]|:\\?/').search

_words = re.compile(r"(?<![^\s,;=])[^\s,;=]++=*+(?![^\s,;])").findall
_without_scheme = functools.partial(re.compile(r"(?i)^(?:bearer|basic|token) +").sub, "")
_changes_of_kind = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])").findall
_is_never_escaped = re.compile(r"[A-Za-z0-9_.~-]+").fullmatch
# Besides what JSON requires, Go's encoder escapes the first of these and Google's the second.
_OPTIONAL_ESCAPES = [
    {ord("/"): "\\/"},
    *({ord(mark): f"\\u{ord(mark):04x}" for mark in marks} for marks in ("<>&", "<>&='")),
]


class Secrets:
    """The credentials of one attempt. It learns them from the request, and finds them later.

    Args:
        known: Text that is secret however it looks.

    Attributes:
        forms: Each real secret, in each way that a body might write it.
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.forms: set[bytes] = set()
        self._guesses: set[str] = set()
        for secret in known:
            for part in (secret, *secret.splitlines()):  # a response is searched a line at a time
                self._add(part)

    def clean_request(self, request: HTTPRequest) -> HTTPRequest:
        """Learn a request's credentials, and return it without them."""
        for key in request.secrets():
            self._add_key(key)
        url = self._clean_url(request.url)
        for name, value in request.headers.items():
            if name in PUBLIC_HEADERS:
                continue
            if is_secret_name(name):
                self._guess_with_words(value)
            elif _looks_random(value):
                self._guess(value)
        body = self._clean_bytes(request.body)
        # Gateways take keys under any name, so only values known to be harmless are kept.
        headers = {
            name: self.clean_text(value) if name in PUBLIC_HEADERS else REDACTED
            for name, value in request.headers.items()
        }
        return HTTPRequest(request.method, self.clean_text(url), headers, body)

    def clean_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Learn a response's cookies, and return its headers without any credential."""
        for cookie in re.findall(r"(?:^|, )[^=;,\s]+=([^;,\s]+)", headers.get("set-cookie", "")):
            if _looks_random(cookie):
                self._guess(cookie)
        cleaned = {}
        for name, value in headers.items():
            # Rate limits count "tokens", and say when to retry.
            if is_secret_name(name) and not re.search("rate-?limit|token-count", name):
                cleaned[name] = REDACTED
            elif name in _REDIRECT_HEADERS:
                cleaned[name] = self.clean_text(self._clean_url(value))
            else:
                cleaned[name] = self.clean_text(value)
        return cleaned

    def clean_text(self, text: str) -> str:
        """Text from outside the bodies, such as an error's, with its credentials covered."""
        return self._clean_bytes(text.encode(errors="replace")).decode(errors="replace")

    def in_reply(self, data: bytes) -> Iterator[Span]:
        """Where part of a reply has a real secret whole, or the signature of a signed URL."""
        yield from self._echoes(data)
        for url in _urls(data):
            for found in _parameters(data, *url.span(1)):
                is_cut = found.end() == len(data)
                if _is_signing_name(found[1]) and (is_cut or _looks_real(found[2].decode())):
                    yield found.span(2)

    def _clean_bytes(self, data: bytes) -> bytes:
        """Cover credentials where they stand, learn the real ones, and cover those elsewhere."""
        spans = []
        if _may_have_places(data):
            spans = [*_in_fields(data), *_in_urls(data), *_in_form(data)]
        for start, end in spans:
            for spelling in _spellings(data[start:end]):
                self._guess_with_words(spelling)
        spans += self._echoes(data)
        if not spans:
            return data
        covered = bytearray(data)
        for start, end in spans:
            covered[start:end] = b"*" * (end - start)
        return bytes(covered)

    def _echoes(self, data: bytes) -> Iterator[Span]:
        for form in self.forms:
            start = data.find(form)
            while start >= 0:
                yield start, start + len(form)
                start = data.find(form, start + len(form))

    def _clean_url(self, url: str) -> str:
        address, mark, query = url.partition("#")[0].partition("?")
        login = re.match(r"(\w+://)([^/]*)@", address)
        if login:
            self._add_key(unquote(login[2].rpartition(":")[2]))
            address = login[1] + address[login.end() :]
        pairs = []
        for pair in query.split("&") if query else ():
            name, equals, value = pair.partition("=")
            if name not in _HARMLESS_PARAMETERS:
                value = unquote(value if equals else name)
                if _looks_random(value):
                    self._guess(value)
                pair = f"{name}={REDACTED}" if equals else REDACTED
            pairs.append(pair)
        return address + mark + "&".join(pairs)

    def _add_key(self, key: str) -> None:
        if not is_placeholder(key):
            self._add(key)

    def _guess_with_words(self, value: str) -> None:
        """A value may hold a scheme and a token, several cookies, or the fields of a signature."""
        whole = _without_scheme(value)
        if _looks_real(whole):
            self._guess(whole)
        for word in _words(value):
            if word == whole:
                continue
            is_name = word.count("-") > 1 and not _looks_random(word)  # as AWS4-HMAC-SHA256 is
            if _looks_real(word) and not is_name:
                self._guess(word)
        for key_id in re.findall(r"Credential=(\w+)", value):
            self._guess(key_id)

    def _guess(self, secret: str) -> None:
        has_room = len(self._guesses) < _MOST_GUESSES and len(secret) <= _LONGEST_GUESS
        if has_room and secret not in self._guesses:
            self._guesses.add(secret)
            self._add(secret)

    def _add(self, secret: str) -> None:
        if len(secret) < SHORTEST_SECRET or secret == REDACTED:
            return
        if _is_never_escaped(secret):  # as most keys are
            self.forms.add(secret.encode())
            return
        escaped = json.dumps(secret)[1:-1]
        forms = {secret, escaped, json.dumps(secret, ensure_ascii=False)[1:-1]}
        forms.update(escaped.translate(escapes) for escapes in _OPTIONAL_ESCAPES)
        forms.add(json.dumps(escaped)[1:-1])  # a tool call's arguments are JSON inside JSON
        forms.add(quote(secret, safe="", errors="replace"))
        self.forms.update(form.encode(errors="replace") for form in forms)


def _in_fields(data: bytes) -> Iterator[Span]:
    """Where JSON has the value of a field that is named for a credential."""
    for field in _field_names(data):
        if _is_credential_field(field[1]):
            value = _string(data, field.end())
            if value:
                yield value.span(1)
        elif _is_headers_field(field[1]):
            yield from _in_headers(data, field.end())


def _in_headers(data: bytes, start: int) -> Iterator[Span]:
    """Where the JSON object of headers that begins at `start`, if one does, has a credential."""
    headers = _flat_object(data, start)
    if headers is None:
        return
    for pair in _pairs(data, *headers.span()):
        name, text = pair[1].decode().lower(), pair[2].decode(errors="replace")
        if is_secret_name(name) or (name not in PUBLIC_HEADERS and _looks_random(text)):
            yield pair.span(2)


def _in_urls(data: bytes) -> Iterator[Span]:
    """Where a URL has a password, a key or a signature."""
    for url in _urls(data):
        login = _password(data, *url.span(1))
        if login:
            yield login.span(1)
        for found in _parameters(data, *url.span(1)):
            is_key = _is_key_name(found[1]) and len(found[2]) >= _SHORTEST_URL_KEY
            if is_key or _is_signing_name(found[1]):
                yield found.span(2)


def _in_form(data: bytes) -> Iterator[Span]:
    """Where the body of a form, such as a tool may post, has a credential."""
    if _is_form(data):
        for field in _form_fields(data):
            is_key = _is_key_name(field[1]) and len(field[2]) >= _SHORTEST_URL_KEY
            if is_key or _is_credential_field(field[1]):
                yield field.span(2)


def _spellings(written: bytes) -> set[str]:
    """A value as it stands, and as an echo may give it, with its JSON or URL escapes undone."""
    text = written.decode(errors="replace")
    spellings = {text, unquote(text)}
    with contextlib.suppress(ValueError):
        spellings.add(json.loads(f'"{text}"'))
    return spellings


def _looks_real(value: str) -> bool:
    """Whether a value from a place for credentials is no word, name or placeholder."""
    if len(value) < 8 or is_placeholder(value):
        return False
    has_digits = re.search(r"\d", value) and re.search("[A-Za-z]", value)
    return bool(has_digits or re.search("[A-Za-z]{20}", value)) or _looks_random(value)


def _looks_random(value: str) -> bool:
    """Whether it changes between digits and cases more often than a model's name does."""
    return len(value) >= 12 and " " not in value and len(_changes_of_kind(value)) >= 5
