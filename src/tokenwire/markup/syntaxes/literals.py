"""Calls that are written as code. They are read as literals, and never evaluated."""

import attrs

from ..output import Calls, Finding
from ..tape import Mismatch, Reading, Tape, markers
from ..values import LiteralReader, quoted
from .syntax import NAME, CallSyntax


@attrs.frozen(kw_only=True)
class PythonCalls(CallSyntax):
    """Calls written as ``[f(a='x', b=3), g()]``. The values are literals, and never evaluated.

    Attributes:
        opener: The bracket that begins the list.
    """

    opener: tuple[str, ...] = ("[",)

    def read(self, tape: Tape, calls: Calls) -> Reading[None]:
        yield from tape.expect(*self.opener)
        yield from _read_call(tape, calls)
        while (yield from tape.expect("]", ",")) == ",":
            yield from tape.space()
            if (yield from tape.take(markers("]"))):
                break
            yield from _read_call(tape, calls)


def _read_call(tape: Tape, calls: Calls) -> Reading[None]:
    yield from tape.space()
    name = yield from tape.word(NAME)
    if calls.finding is Finding.UNMARKED and not calls.may_become_offered(name):
        raise Mismatch("the list holds no call")
    yield from tape.expect("(")
    calls.begin(name)
    calls.write("{")
    comma = ""
    while True:
        yield from tape.space()
        if (yield from tape.take(markers(")"))):
            break
        key = yield from tape.word(NAME)
        yield from tape.expect("=")
        calls.write(f"{comma}{quoted(key)}:")
        comma = ","
        yield from LiteralReader(tape, calls.write, calls.max_depth).value()
        if (yield from tape.expect(")", ",")) == ")":
            break
    calls.write("}")


@attrs.frozen(kw_only=True)
class LiteralCall(CallSyntax):
    """A call written as ``OPENER name {key:value, ...} CLOSER``, as Gemma 4 does."""

    def read(self, tape: Tape, calls: Calls) -> Reading[None]:
        yield from tape.expect(*self.opener)
        name = yield from tape.word(NAME)
        yield from tape.space()
        if (yield from tape.next_character()) != "{":
            yield from tape.expect("{")  # which says what is wrong
        calls.begin(name)
        yield from LiteralReader(tape, calls.write, calls.max_depth).value()
        yield from tape.expect(*self.closer)
