"""Calls with a tag for each parameter. They look like XML, but nothing in a value is escaped."""

import re

import attrs

from ...json.codec import TooDeep
from ..output import Calls
from ..schemas import NOT_STRING, STRING, Place
from ..tape import Cut, Mismatch, Reading, Tape, markers
from ..values import quoted, read_json, read_typed
from .syntax import NAME, CallSyntax

_TAG_TEXT = re.compile(r"[^<>`\n]*")
_LONG_TAG_TEXT = re.compile(r"[^<`\n]*")
_attributes = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"']+))""").findall
_NAMING = ("name", "tool", "key")


@attrs.frozen(kw_only=True)
class TaggedCall(CallSyntax):
    """A call with a tag for each parameter.

    It is written as ``OPENER name TAG_END (PARAMETER key KEY_END value PARAMETER_END)* CLOSER``.

    Such text does not show whether ``42`` is a number or a string, so unless the tag states a
    type, the tool's schema decides. A ``string`` keeps its text exactly, even if that reads
    ``null`` or ``007``. Any other type is read as JSON or as a Python literal. With no schema, or
    a union that includes ``string``, the text is a string unless it spells another allowed type.
    A single value that spells nothing stays a string.

    Attributes:
        tag_end: What ends the name. With none, the name simply stops.
        parameter: What begins each parameter.
        key_end: What ends the parameter's key.
        value_start: What begins its value, if anything does.
        parameter_end: What ends its value: one for each spelling of ``parameter``, in that order.
        has_attributes: Whether names and keys are written as ``name="f"``, perhaps beside the
            value's type.
        is_padded: Whether one newline on each side of a value belongs to the markup.
        json_tags: An opener and a closer that may hold all the arguments, as JSON.
    """

    tag_end: tuple[str, ...] = (">",)
    parameter: tuple[str, ...]
    key_end: tuple[str, ...] = (">",)
    value_start: tuple[str, ...] = ()
    parameter_end: tuple[str, ...]
    has_attributes: bool = False
    is_padded: bool = False
    json_tags: tuple[str, ...] = ()

    def read(self, tape: Tape, calls: Calls) -> Reading[None]:
        calls.begin((yield from self._read_name(tape, calls)))
        if not (yield from self._read_json_body(tape, calls)):
            yield from self._read_parameters(tape, calls)

    def _read_name(self, tape: Tape, calls: Calls) -> Reading[str]:
        if self.opener:
            yield from tape.expect(*self.opener)
        if self.tag_end:
            name = (yield from self._read_tag(tape, self.tag_end))[0]
        else:
            name = yield from tape.word(NAME)
        yield from tape.space()
        if self.tag_end and calls.is_wrapped:
            return name
        # Prose may well name one marker, so only what follows it shows a call.
        following = markers(*self.closer, *self.parameter, *self.json_tags[:1], "{")
        if (yield from tape.peek(following)):
            return name
        if tape.ends_inside(following) and calls.may_become_offered(name):
            raise Cut
        raise Mismatch("no call follows the marker")

    def _read_json_body(self, tape: Tape, calls: Calls) -> Reading[bool]:
        """Read the rest of the call, if it has one JSON object in place of parameters."""
        is_tagged = yield from tape.take(markers(*self.json_tags[:1]))
        if is_tagged:
            yield from tape.word(_TAG_TEXT)
            yield from tape.expect(*self.tag_end)
        elif (yield from tape.next_character()) != "{":
            return False
        yield from read_json(tape, calls.write)
        if is_tagged:
            yield from tape.expect(self.json_tags[1])
        yield from tape.expect(*self.closer)
        return True

    def _read_parameters(self, tape: Tape, calls: Calls) -> Reading[None]:
        keys: set[str] = set()
        while True:
            marker = yield from tape.expect(*self.closer, *self.parameter)
            if marker not in self.parameter:
                break
            key, stated_types = yield from self._read_tag(tape, self.key_end)
            if self.value_start:
                yield from tape.expect(*self.value_start)
            before_key = "," if keys else "{"
            calls.write(f"{before_key}{quoted(key)}:")
            _add_key(keys, key)
            types = stated_types or calls.arguments.member(key).types()
            # In a value, a closer in any other spelling is data.
            end = self.parameter_end[self.parameter.index(marker)]
            yield from self._read_value(tape, calls, types, end)
        calls.write("}" if keys else "{}")

    def _read_tag(self, tape: Tape, end: tuple[str, ...]) -> Reading[tuple[str, frozenset[str]]]:
        """The name in a tag, and any types that it states."""
        text = yield from tape.word(_TAG_TEXT if ">" in end else _LONG_TAG_TEXT)
        yield from tape.expect(*end)
        if not self.has_attributes:
            return text.strip(), frozenset()
        given = {key: "".join(spellings) for key, *spellings in _attributes(text)}
        name = next((given[key] for key in _NAMING if key in given), None)
        if name is None:
            raise Mismatch("a tag has no name")
        types: frozenset[str] = frozenset()
        if given.get("string") == "true" or given.get("type") == "string":
            types = STRING
        elif given.get("string") == "false" or given.get("type") in NOT_STRING:
            types = NOT_STRING
        return name.replace("&quot;", '"').replace("&amp;", "&"), types

    def _read_value(
        self, tape: Tape, calls: Calls, types: frozenset[str], end: str
    ) -> Reading[None]:
        if self.is_padded:
            yield from tape.take(markers("\n"))
        ends = markers(end, f"\n{end}") if self.is_padded else markers(end)
        yield from read_typed(tape, ends, types, calls.write, calls.max_depth)


def _add_key(keys: set[str], key: str) -> None:
    if key in keys:  # as JSON, all but its last value would be lost
        raise Mismatch(f"{key!r} comes twice")
    keys.add(key)


@attrs.frozen(kw_only=True)
class NestedCall(TaggedCall):
    """A `TaggedCall` in which each value is an element named after its key, and may hold others.

    An array's members are named ``item``. Here ``parameter`` and ``parameter_end`` are how opening
    and closing tags begin.
    """

    def read(self, tape: Tape, calls: Calls) -> Reading[None]:
        calls.begin((yield from self._read_name(tape, calls)))
        yield from self._read_children(tape, calls, calls.arguments, frozenset({"object"}), 1)
        yield from tape.expect("invoke>")

    def _read_children(
        self, tape: Tape, calls: Calls, place: Place, types: frozenset[str], depth: int
    ) -> Reading[None]:
        """Read elements, up to and past the start of their parent's closing tag."""
        if depth > calls.max_depth:
            raise TooDeep(calls.max_depth)
        is_array, count = "object" not in types, 0
        keys: set[str] = set()
        while (yield from tape.expect(*self.parameter_end, *self.parameter)) in self.parameter:
            key = yield from tape.word(_TAG_TEXT)
            yield from tape.expect(*self.key_end)
            if count:
                calls.write(",")
            else:  # where the schema allows both, the first element's name decides
                is_array = is_array or ("array" in types and key == "item")
                calls.write("[" if is_array else "{")
            if not is_array:
                _add_key(keys, key)
                calls.write(f"{quoted(key)}:")
            inner = place.item(count) if is_array else place.member(key)
            count += 1
            yield from self._read_element(tape, calls, inner, depth + 1)
            closed = yield from tape.word(_TAG_TEXT)
            if closed != key and (yield from tape.next_character()):
                raise Mismatch(f"{key!r} is closed as {closed!r}")
            yield from tape.expect(*self.key_end)
        brackets = "[]" if is_array else "{}"
        calls.write(brackets[1] if count else brackets)

    def _read_element(self, tape: Tape, calls: Calls, place: Place, depth: int) -> Reading[None]:
        types = place.types()
        is_container = not types.isdisjoint(("object", "array"))
        if is_container and "string" not in types:
            yield from tape.space()
        tag = yield from tape.peek(markers(*self.parameter, *self.parameter_end))
        if is_container and (tag in self.parameter or (tag and "string" not in types)):
            yield from self._read_children(tape, calls, place, types, depth)
        else:
            yield from self._read_value(tape, calls, types, self.parameter_end[0])
