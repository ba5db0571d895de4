"""Text that arrives in pieces, and the questions that a grammar can ask of it."""

import functools
import re
from collections.abc import Callable, Generator, Iterable
from typing import TypeAlias, TypeVar

T = TypeVar("T")
Reading: TypeAlias = Generator[None, None, T]
"""A step of a grammar. It yields to wait for more text, and returns what it found."""
Sink: TypeAlias = Callable[[str], object]
Search: TypeAlias = Callable[[str], re.Match[str] | None]

SPACE = re.compile(r"\s*")
_LONGEST_WORD = 512


class Cut(Exception):
    """The text ended where the grammar needed more."""


class Mismatch(Exception):
    """The text breaks the grammar. The message says how."""


class Markers:
    """A set of literal strings to look for. Where two match, the longer wins."""

    def __init__(self, spellings: Iterable[str]) -> None:
        self.spellings = sorted(set(spellings), key=len, reverse=True)
        self.longest = max(map(len, self.spellings), default=0)
        self.beginnings = {each[:size] for each in self.spellings for size in range(len(each))}
        """Each text that more text could turn into a marker."""
        self.pattern = _any_of(self.spellings)
        self.first_character = _any_of({each[0] for each in self.spellings})

    def find(self, text: str, start: int, is_final: bool) -> tuple[int, str | None]:
        """Where the first marker is, and which. With `None`, where one may yet begin."""
        found = self.pattern.search(text, start)
        place = found.start() if found else len(text)
        if not is_final:
            near_end = max(start, len(text) - self.longest)
            for first in self.first_character.finditer(text, near_end, place + 1):
                if text[first.start() :] in self.beginnings:
                    return first.start(), None
        return place, found[0] if found else None


def _any_of(spellings: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, spellings)) or "(?!)")


@functools.lru_cache(maxsize=512)
def markers(*spellings: str) -> Markers:
    """The `Markers` for these strings."""
    return Markers(spellings)


class Tape:
    """A place in text that is still arriving. It only moves forward, so that time is linear.

    A method that returns a `Reading` is a generator: call it with `yield from`, and it waits until
    enough text has come for its answer to be final. What the tape passes can be recorded.

    Attributes:
        text: The latest piece, after whatever was left unread of those before it.
        at: How much of `text` has been read.
        ended: Whether the last piece has come, so that nothing waits any more.
        recorded_size: About how many characters the recording holds.
    """

    def __init__(self, text: str = "", *, ended: bool = False) -> None:
        self.text = text
        self.at = 0
        self.ended = ended
        self.recorded_size = 0
        self._bypass: tuple[Search, Sink] | None = None
        self._recorded: list[str] | None = None
        self._recorded_to = 0

    def add(self, more: str) -> bool:
        """Take the next piece, and return whether the grammar has to be woken for it."""
        if self._bypass is not None and more:
            matters, sink = self._bypass
            if matters(more) is None:
                if self._recorded is not None:
                    self._recorded.append(more)
                    self.recorded_size += len(more)
                sink(more)
                return False
        self._bypass = None
        text, at = self.text, self.at
        if self._recorded is not None:
            self._recorded.append(text[self._recorded_to : at])
            self.recorded_size += at - self._recorded_to
        self.text = text[at:] + more
        self.at = self._recorded_to = 0
        return True

    def bypass(self, matters: Search, sink: Sink) -> None:
        """Before a wait: until a piece has something that `matters`, give each to the sink.

        Most pieces are in the middle of some long text, and waking a grammar is half their cost.
        """
        if self.at == len(self.text):
            self.add("")
            self._bypass = matters, sink

    def record(self) -> None:
        """Keep what is read from here on, in case it proves to be plain text."""
        self._recorded, self._recorded_to, self.recorded_size = [], self.at, 0

    def recording(self) -> str:
        """Stop recording, and return what has been read since it began."""
        if self._recorded is None:
            return ""
        text = "".join(self._recorded) + self.text[self._recorded_to : self.at]
        self._recorded, self.recorded_size = None, 0
        return text

    def next_character(self) -> Reading[str]:
        """The next character, without passing it. At the end it is empty."""
        while self.at == len(self.text) and not self.ended:
            yield
        return self.text[self.at : self.at + 1]

    def peek(self, wanted: Markers) -> Reading[str | None]:
        """Which of the markers comes next, if any, without passing it."""
        while not self.ended and self._stops_inside(wanted):
            yield
        found = wanted.pattern.match(self.text, self.at)
        return found[0] if found else None

    def take(self, wanted: Markers) -> Reading[str | None]:
        """Pass one of the markers, if it comes next."""
        found = yield from self.peek(wanted)
        self.at += len(found or "")
        return found

    def expect(self, *spellings: str) -> Reading[str]:
        """Pass any white space, and then one of these, which must come next."""
        yield from self.space()
        wanted = markers(*spellings)
        found = yield from self.take(wanted)
        if found is not None:
            return found
        if self.ends_inside(wanted):
            self.at = len(self.text)
            raise Cut
        raise Mismatch(f"{spellings[0]!r} is missing")

    def _stops_inside(self, wanted: Markers) -> bool:
        """Whether all that is left so far is the beginning of a marker."""
        left = len(self.text) - self.at
        return left < wanted.longest and self.text[self.at :] in wanted.beginnings

    def ends_inside(self, wanted: Markers) -> bool:
        """Whether the text has ended here, or in the beginning of a marker."""
        return self.ended and self._stops_inside(wanted)

    def until(self, wanted: Markers, sink: Sink) -> Reading[str | None]:
        """Give the sink all the text up to a marker, and return that. At the end it is `None`."""
        may_begin = wanted.first_character.search
        while True:
            text, start, found = self.text, self.at, None
            if may_begin(text, start) is None:
                self.at = len(text)
            else:
                self.at, found = wanted.find(text, start, self.ended)
            if self.at > start:
                sink(text[start : self.at])
            if found is not None or self.ended:
                return found
            self.bypass(may_begin, sink)
            yield

    def through(self, wanted: Markers, sink: Sink) -> Reading[str]:
        """Like `until`, but the marker must come, and is passed."""
        found = yield from self.until(wanted, sink)
        if found is None:
            raise Cut
        self.at += len(found)
        return found

    def space(self) -> Reading[str]:
        """Pass any white space."""
        return self._run(SPACE, None)

    def word(self, characters: re.Pattern[str]) -> Reading[str]:
        """Pass a name or number. `characters` matches any run of those that it may have."""
        return self._run(characters, _LONGEST_WORD)

    def _run(self, characters: re.Pattern[str], longest: int | None) -> Reading[str]:
        pieces, size = [], 0
        while True:
            end = len(self.text) if longest is None else self.at + longest - size
            found = characters.match(self.text, self.at, end)
            assert found is not None
            pieces.append(found[0])
            size += len(found[0])
            self.at = found.end()
            if self.at < len(self.text) or self.ended or size == longest:
                return "".join(pieces)
            yield
