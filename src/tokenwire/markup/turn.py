"""The grammar of a turn: perhaps reasoning, then text with calls in it."""

import contextlib
import re
from collections.abc import Mapping

from ..assembly.assembler import Assembler
from ..assembly.drafts import ReasoningDraft, TextDraft
from ..model.blocks import INLINE, JSONObject
from .formats import MarkupFormat
from .output import CUT_OFF, Calls, Finding, Prose
from .quotes import Quotes
from .syntaxes import harmony
from .syntaxes.syntax import CallSyntax
from .tape import Cut, Markers, Mismatch, Reading, Tape, markers

_opening_quote = re.compile(r"""[\s(]?([`"])""").fullmatch
_QUOTED_MARKERS = {quote: re.compile(rf"[^{quote}\n]*") for quote in '`"'}


class Turn:
    """Reads one turn from a tape, and tells an assembler what is in it."""

    is_cut = False
    """Set before the tape ends: whether the model was stopped."""
    ends_in_reasoning = False
    """Whether the tape ended before the reasoning's closer."""
    goes_on = False
    """Set before the tape ends: whether the turn has more than this text."""

    def __init__(
        self,
        format: MarkupFormat,
        tools: Mapping[str, JSONObject] | None,
        out: Assembler,
        quotes: Quotes,
    ) -> None:
        self.tape = Tape()
        self.calls = Calls(out, tools)
        self.call_sources: list[str] | None = None
        """If this is a list, each call's markup is added to it."""
        self._format = format
        self._syntaxes = format.calls if tools is None or tools else ()
        self._out = out
        self._quotes = quotes
        self._answer = Prose(out, TextDraft, quotes.see)
        self._answer.awaits_markers = bool(self._syntaxes)
        self._reasoning = Prose(out, ReasoningDraft)

    def read(self, *, is_first: bool, in_reasoning: bool) -> Reading[None]:
        """Read to the tape's end. Only the turn's first text can have reasoning or a header."""
        if is_first:
            yield from self._read_opening(in_reasoning)
        yield from self._read_answer(harmony.LATER_STARTS if self._format.has_channels else ())
        if (yield from self.tape.next_character()):  # the text lacked its header, but more follow
            yield from self.tape.take(markers(*harmony.ENDS))
            self.tape.record()
            yield from self._read_messages()
        self._answer.flush()

    def show_text(self) -> None:
        """Before waiting: send on what has been read of markup that is known to be only text."""
        self._write(self.tape.recording())
        self.tape.record()

    def _write(self, text: str) -> None:
        if text:
            self._answer.write(text)

    # The opening

    def _read_opening(self, in_reasoning: bool) -> Reading[None]:
        """Read what only the start of a turn can have: a header, reasoning, or a bare call."""
        tape, format = self.tape, self._format
        tape.record()
        yield from tape.space()
        if format.has_channels and (yield from tape.peek(markers(*harmony.FIRST_STARTS))):
            yield from self._read_messages()
            return
        closers = dict(format.reasoning)
        tag = yield from tape.take(markers(*closers, *closers.values()))
        if tag in closers:
            yield from self._read_reasoning((closers[tag],))
        elif tag is not None:  # a lone closer: the model chose not to think
            yield from tape.space()
            tape.record()
        elif in_reasoning and closers:
            ends = harmony.ENDS if format.has_channels else ()
            if (yield from self._read_reasoning((*closers.values(), *ends))) in ends:
                yield from self._read_messages()
                return
        yield from self._read_unmarked_calls()

    def _read_reasoning(self, closers: tuple[str, ...]) -> Reading[str | None]:
        """Read up to and past a closer, and the white space after it."""
        tape, prose = self.tape, self._reasoning
        yield from tape.space()
        before = tape.recording()
        closer = yield from self._read_to_closer(closers)
        self.ends_in_reasoning = closer is None
        tape.record()
        after = prose.take_newlines() + (closer or "") + (yield from tape.space())
        tape.record()
        # Channels are the prompt's own structure, which must not come back inside a message.
        if prose.draft is not None and "<|" not in before + after:
            self._out.update(prose.draft, extra={INLINE: [before, after]})
        return closer

    def _read_to_closer(self, closers: tuple[str, ...]) -> Reading[str | None]:
        """Read reasoning up to and past a closer, and return that. At the end it is `None`."""
        tape, prose = self.tape, self._reasoning
        while True:
            closer = yield from tape.until(markers(*closers), prose.write)
            if closer is None:
                return None
            tape.at += len(closer)
            # Reasoning often leaves code open, so only marks right around a closer quote it.
            quote = _opening_quote(prose.latest[-2:])
            if not (quote and (yield from tape.next_character()) in (quote[1], "<")):
                return closer
            prose.write(closer)
            if (yield from tape.next_character()) == "<":  # a row of markers is quoted as one
                prose.write((yield from tape.word(_QUOTED_MARKERS[quote[1]])))

    def _read_unmarked_calls(self) -> Reading[None]:
        """Bare JSON or a list, which is a call only if nothing follows it."""
        tape, calls = self.tape, self.calls
        unmarked = [syntax for syntax in self._syntaxes if syntax.may_be_unmarked]
        is_marked = unmarked and (yield from tape.peek(self._answer_markers(())))
        syntax = None if is_marked else (yield from self._choose(unmarked))
        calls.start(is_marked=False)
        if syntax is not None:
            fault = ""
            with contextlib.suppress(Mismatch):
                try:
                    yield from syntax.read(tape, calls)
                    yield from tape.space()
                except Cut:
                    fault = CUT_OFF
                if not (yield from tape.next_character()) and not self.goes_on:
                    calls.release()
                    calls.close(CUT_OFF if self.is_cut else fault)
        self._end_markup()

    # The answer

    def _answer_markers(self, stops: tuple[str, ...]) -> Markers:
        starts = [marker for syntax in self._syntaxes for marker in _starts(syntax)]
        return markers(*starts, *self._format.silent, *stops)

    def _read_answer(self, stops: tuple[str, ...]) -> Reading[None]:
        """Read text and calls, to the end or to one of the `stops`."""
        tape, wanted = self.tape, self._answer_markers(stops)
        while True:
            marker = yield from tape.until(wanted, self._answer.write)
            if marker is None:
                return
            if self._quotes.is_inside():
                tape.at += len(marker)
                self._write(marker)
            elif marker in stops:
                return
            elif marker in self._format.silent:
                tape.at += len(marker)
            else:
                yield from self._read_section(marker)

    def _choose(self, syntaxes: list[CallSyntax]) -> Reading[CallSyntax | None]:
        """The syntax whose opener comes next, or else one that has no opener."""
        for syntax in syntaxes:
            if syntax.opener and (yield from self.tape.peek(markers(*syntax.opener))):
                return syntax
        return next((syntax for syntax in syntaxes if not syntax.opener), None)

    def _read_section(self, marker: str) -> Reading[None]:
        """Read the calls that this marker begins."""
        tape, calls = self.tape, self.calls
        tape.record()
        calls.start(is_marked=True)
        candidates = [syntax for syntax in self._syntaxes if marker in _starts(syntax)]
        calls.is_wrapped = any(marker in syntax.wrapper for syntax in candidates)
        if calls.is_wrapped:
            tape.at += len(marker)
            yield from tape.space()
        syntax = yield from self._choose(candidates)
        if not (yield from tape.next_character()) and not self.is_cut:
            syntax = None  # an answer that ends with a marker is speaking of it
        elif syntax is None and any(tape.ends_inside(markers(*s.opener)) for s in candidates):
            syntax = candidates[0]
        while syntax is not None and (yield from self._read_call(syntax)):
            yield from tape.space()
            ends = markers(*syntax.wrapper_end)
            if (yield from tape.take(ends)):
                yield from tape.space()
                break
            opener = markers(*syntax.opener)
            if tape.ends_inside(ends):
                tape.at = len(tape.text)
                break
            if syntax.needs_wrapper and not (syntax.wrapper_end and syntax.closer):
                break
            if not ((yield from tape.peek(opener)) or tape.ends_inside(opener)):
                break
            self._end_markup()
            tape.record()
        self._end_markup()

    def _read_call(self, syntax: CallSyntax) -> Reading[bool]:
        """Read one call, and return whether there may be more markup after it."""
        tape, calls = self.tape, self.calls
        try:
            yield from syntax.read(tape, calls)
        except Cut:
            tape.at = len(tape.text)
            if calls.finding is Finding.UNDECIDED:
                source = tape.recording()
                calls.lost(source)
                self._keep_source(source)
            calls.close(CUT_OFF)
            return False
        except Mismatch as mismatch:
            is_call = calls.finding is Finding.CALLS
            if is_call:  # the rest belongs to the broken call, and is no answer
                with contextlib.suppress(Cut):
                    yield from tape.through(
                        markers(*syntax.closer, *syntax.wrapper_end), calls.write
                    )
            calls.close(f"the call is malformed: {mismatch}")
            return is_call
        calls.close()
        return True

    def _end_markup(self) -> None:
        """What has been recorded is either the markup of calls, or text after all."""
        source = self.tape.recording()
        if self.calls.finding is Finding.CALLS:
            self._keep_source(source)
        else:
            self._write(source)
        self.calls.start(is_marked=True)

    def _keep_source(self, source: str) -> None:
        source = self._answer.take_newlines() + source
        self._quotes.reset()
        if self.call_sources is not None:
            self.call_sources.append(source)

    # Harmony

    def _read_messages(self) -> Reading[None]:
        """Read Harmony messages to the end. A header says what kind of block follows it."""
        tape, calls = self.tape, self.calls
        stops = (*harmony.ENDS, *harmony.STARTS)
        while (yield from tape.next_character()):
            calls.start(is_marked=True)
            try:
                header = yield from harmony.read_header(tape)
            except Cut:
                header = None
                source = tape.recording()
                if "to=" in source:
                    calls.lost(source)
                    calls.close(CUT_OFF)
                elif harmony.is_prose(source) or "<|" not in source:
                    self._write(source)
            except Mismatch:
                header = None
            if header and header.recipient and calls.is_offered(header.recipient):
                yield from self._read_call(harmony.MessageCall(name=header.recipient))
                yield from tape.space()
                yield from tape.take(markers(*harmony.ENDS))
                self._end_markup()
                tape.record()
                continue
            if header and (header.is_reasoning or not header.recipient):
                tape.recording()
            self._end_markup()
            if header and header.is_reasoning:
                yield from self._read_to_closer(harmony.REASONING_ENDS)
                self._reasoning.flush()
            else:
                yield from self._read_answer(stops)
                yield from tape.take(markers(*harmony.ENDS))
            tape.record()
        tape.recording()


def _starts(syntax: CallSyntax) -> tuple[str, ...]:
    """The markers that show, in the middle of an answer, that a call may begin."""
    return syntax.wrapper if syntax.needs_wrapper else syntax.wrapper + syntax.opener
