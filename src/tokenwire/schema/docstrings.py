"""The descriptions of parameters in a docstring, in the three common styles.

Args:                      Parameters          :param city: Its name.
    city: Its name.        ----------          :type city: str
                           city : str
                               Its name.
"""

import re
from typing import NamedTuple

_HEADINGS = "args|arguments|parameters|params|attributes|keyword arg(ument)?s|other parameters"
_is_google_heading = re.compile(rf"({_HEADINGS}):", re.IGNORECASE).fullmatch
_is_numpy_heading = re.compile(_HEADINGS, re.IGNORECASE).fullmatch
_is_underline = re.compile(r"-{3,}").fullmatch
_google_entry = re.compile(r"(?:- )?\*{0,2}(\w+) *(?:\(.*?\))? *:(.*)").fullmatch
_numpy_entry = re.compile(r"([\w*]+(?:, *[\w*.]+)*)(?: *:.*)?").fullmatch
_sphinx_entry = re.compile(
    r":(param|parameter|arg|argument|key|keyword|ivar|var|type|vartype) (?:[^:]* )?(\w+):(.*)"
).fullmatch


class Docstring(NamedTuple):
    """A docstring's prose, and apart from it what is said of each parameter or attribute."""

    prose: str
    described: dict[str, str]


def read_docstring(text: str) -> Docstring:
    """Split a cleaned docstring. A line that is not understood stays in the prose."""
    lines = text.splitlines()
    prose: list[str] = []
    described: dict[str, str] = {}
    position = 0
    while position < len(lines):
        line = lines[position].strip()
        end = position
        sphinx = _sphinx_entry(line)
        if sphinx:
            more, end = _continuation(lines, position)
            if not sphinx[1].endswith("type"):
                described[sphinx[2]] = f"{sphinx[3]} {more}".strip()
        elif _is_google_heading(line):
            end = _read_google_section(lines, position, described)
        elif _is_numpy_heading(line) and _is_underlined(lines, position):
            end = _read_numpy_section(lines, position, described)
        if end == position:
            prose.append(lines[position])
            end += 1
        position = end
    return Docstring("\n".join(prose).strip(), described)


def _read_google_section(lines: list[str], heading: int, described: dict[str, str]) -> int:
    """Returns the position after the section, or the heading's own if it has no entries."""
    end = heading
    position = _past_blanks(lines, heading + 1)
    while position < len(lines):
        entry = _google_entry(lines[position].strip())
        # Cleaning takes the indentation from entries whose heading is the docstring's first line.
        is_flush = _indent(lines[position]) <= _indent(lines[heading])
        if not entry or (is_flush and not (heading == 0 and entry[2])):
            break
        more, position = _continuation(lines, position)
        described[entry[1]] = f"{entry[2]} {more}".strip()
        end = position
    return end


def _read_numpy_section(lines: list[str], heading: int, described: dict[str, str]) -> int:
    """Returns the position after the section."""
    position = _past_blanks(lines, heading + 2)
    while position < len(lines) and not _is_underlined(lines, position):
        entry = _numpy_entry(lines[position].strip())
        if not entry:
            break
        text, position = _continuation(lines, position)
        described.update(dict.fromkeys(re.findall(r"\w+", entry[1]), text))
    return position


def _continuation(lines: list[str], start: int) -> tuple[str, int]:
    """The text that is indented under a line, and the position after it."""
    end = _past_blanks(lines, start + 1)
    while end < len(lines) and _indent(lines[end]) > _indent(lines[start]):
        end = _past_blanks(lines, end + 1)
    return " ".join(" ".join(lines[start + 1 : end]).split()), end


def _past_blanks(lines: list[str], position: int) -> int:
    while position < len(lines) and not lines[position].strip():
        position += 1
    return position


def _is_underlined(lines: list[str], position: int) -> bool:
    return position + 1 < len(lines) and bool(_is_underline(lines[position + 1].strip()))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
