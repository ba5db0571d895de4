"""Everything that the rest of tokenwire knows about one wire protocol."""

from __future__ import annotations

import functools
import importlib
import operator
import re
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from ..framing.envelopes import NDJSON, SSE, Envelope
from ..model.errors import RequestError

if TYPE_CHECKING:
    from .deltas import DeltaFacts
    from .endpoints import Endpoint
    from .reader import Reader
    from .requests.builder import Builder, Parser
    from .rules.base import Rules
    from .samples import Samples
    from .writer import Writer

T = TypeVar("T")


@attrs.frozen
class Dialect:
    """A wire protocol: the code that reads and writes it, and the facts that identify it.

    Only a name and a reader are required. Pass it to `register_dialect` to put it to use. Code may
    be given as a ``"module:name"`` string, which is imported on first use. To make a variant of a
    dialect, copy it with ``attrs.evolve``.

    Attributes:
        name: What `Decoder`, `provider` and the command line call it.
        reader: The `~tokenwire.extend.Reader` class that says what its frames mean.
        builder: The `~tokenwire.extend.Builder` class that writes its requests.
        writer: The `~tokenwire.extend.Writer` class that writes its responses, for encoding,
            translation and the fake provider.
        parser: The function that reads its requests, for `parse_request`.
        family: The dialect whose signatures, vendor tools and extra fields it takes. The default
            is its own name.
        vendor: Who defined it, if they are not named like its family. A message of no known
            provider is taken to be theirs.
        envelopes: What its streams are read from: any of ``SSE``, ``NDJSON``, ``JSON_ARRAY``,
            ``AWS_FRAMES`` and ``AWS_CHUNKS`` in `tokenwire.extend`. They are written in the first,
            which must not be ``JSON_ARRAY``, as that is only read. The default is SSE and NDJSON.
        path_envelopes: Regular expressions for the ends of paths whose replies are written in
            another envelope, each with that envelope.
        paths: A regular expression for how its URL paths end, which identifies it in a capture.
        streaming_paths: The same for the paths that ask for a stream, if the request's ``stream``
            field does not say.
        streams_by_default: Whether a request with no ``stream`` field gets a stream.
        model_in_path: A regular expression for the ends of paths that name the model, which is
            its first group.
        kept_headers: The request headers, in lower case, that `parse_request` keeps. The value of
            each is a list of words.
        advisory_fields: Request fields that another dialect can do without. A dotted path names
            an inner one.
        thinking_field: The dotted path of the request's object that holds the thinking settings.
        stored_state: Request fields, and types of block, that stand for content that only one
            vendor has.
        optional_tools: A regular expression for the types of built-in tool that agents offer on
            every request.
        private_line: A regular expression for a first line of system text that is meant only for
            its vendor.
        marks: A regular expression that identifies it in a body that is cut in its first frame.
        signs_all_reasoning: Whether its vendor signs all reasoning, so that unsigned reasoning
            must be some other model's.
        signs_calls: Whether its vendor puts signatures on calls, which it then sends whole.
        pauses: Its stop words for a turn that has not failed, but is to be sent back and continued.
        client_calls: The types of its `Opaque` blocks that are calls for the client to answer.
        endpoints: What its clients ask of a gateway apart from replies, such as a list of models.
        samples: The `~tokenwire.extend.Samples` that say what the test strategies may put in its
            messages and streams.
        conformance: The rules that `~tokenwire.conformance.check_response` holds its servers to.
        delta_facts: What tokenwire's own dialects tell the decoder's fast path. Leave it unset.
    """

    name: str
    reader: type[Reader] | str
    builder: type[Builder] | str | None = None
    writer: type[Writer] | str | None = None
    parser: Parser | str | None = None
    family: str = attrs.field(
        default=attrs.Factory(lambda self: self.name, takes_self=True), kw_only=True
    )
    vendor: str | None = attrs.field(default=None, kw_only=True)
    envelopes: tuple[Envelope, ...] = attrs.field(default=(SSE, NDJSON), kw_only=True, repr=False)
    path_envelopes: tuple[tuple[str, Envelope], ...] = attrs.field(
        default=(), kw_only=True, repr=False
    )
    paths: str | None = attrs.field(default=None, kw_only=True)
    streaming_paths: str | None = attrs.field(default=None, kw_only=True)
    streams_by_default: bool = attrs.field(default=False, kw_only=True)
    model_in_path: str | None = attrs.field(default=None, kw_only=True, repr=False)
    kept_headers: tuple[str, ...] = attrs.field(default=(), kw_only=True, repr=False)
    advisory_fields: tuple[str, ...] = attrs.field(default=(), kw_only=True, repr=False)
    thinking_field: str = attrs.field(default="thinking", kw_only=True, repr=False)
    stored_state: tuple[str, ...] = attrs.field(default=(), kw_only=True, repr=False)
    optional_tools: str | None = attrs.field(default=None, kw_only=True, repr=False)
    private_line: str | None = attrs.field(default=None, kw_only=True, repr=False)
    marks: bytes | None = attrs.field(default=None, kw_only=True)
    signs_all_reasoning: bool = attrs.field(default=False, kw_only=True)
    signs_calls: bool = attrs.field(default=False, kw_only=True)
    pauses: tuple[str, ...] = attrs.field(default=(), kw_only=True, repr=False)
    client_calls: tuple[str, ...] = attrs.field(default=(), kw_only=True, repr=False)
    endpoints: tuple[Endpoint, ...] | str | None = attrs.field(
        default=None, kw_only=True, repr=False
    )
    samples: Samples | str | None = attrs.field(default=None, kw_only=True, repr=False)
    conformance: type[Rules] | str | None = attrs.field(default=None, kw_only=True, repr=False)
    delta_facts: DeltaFacts | str | None = attrs.field(default=None, kw_only=True, repr=False)

    @property
    def home_vendor(self) -> str:
        """The name of the vendor that defined it."""
        return self.vendor or self.family

    def envelope_for(self, path: str) -> Envelope:
        """Return the envelope of the reply to a request for this path or URL."""
        from ..model.http import without_query  # it imports urllib, which decoding does not need

        for pattern, envelope in self.path_envelopes:
            if path_ends_in(without_query(path), pattern):
                return envelope
        return self.envelopes[0]

    def load_reader(self) -> type[Reader]:
        """Return its reader's class, imported if need be."""
        return self._required(self.reader, "reader")

    def load_builder(self) -> type[Builder]:
        """Return its builder's class. Raises `RequestError` if it has none."""
        return self._required(self.builder, "builder")

    def load_writer(self) -> type[Writer]:
        """Return its writer's class. Raises `RequestError` if it has none."""
        return self._required(self.writer, "writer")

    def load_parser(self) -> Parser:
        """Return its request parser. Raises `RequestError` if it has none."""
        return self._required(self.parser, "parser")

    def _required(self, given: T | str | None, role: str) -> T:
        found = load(given)
        if found is None:
            raise RequestError(f"the {self.name} dialect has no {role}")
        return found


def load(given: T | str | None) -> T | None:
    """A field of a `Dialect`, imported if it is a "module:name" string."""
    return _import(given) if isinstance(given, str) else given


@functools.cache
def _import(place: str) -> Any:
    module, _, name = place.partition(":")
    return operator.attrgetter(name)(importlib.import_module(module))


def path_ends_in(path: str, pattern: str | None) -> bool:
    """Whether a URL with no query fits a dialect's `paths` or `streaming_paths`."""
    return pattern is not None and re.search(f"(?:{pattern})/?$", path) is not None
