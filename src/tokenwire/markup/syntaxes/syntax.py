"""What all the ways of writing a call have in common."""

import re

import attrs

from ..output import Calls
from ..tape import Reading, Tape

NAME = re.compile(r"[\w.:/-]*")


@attrs.frozen(kw_only=True)
class CallSyntax:
    """What all the ways of writing a call share. Use one of its subclasses.

    A turn's calls are laid out as ``WRAPPER (OPENER ... CLOSER)* WRAPPER_END``. Each of those
    fields is a tuple of the spellings of one marker.

    Attributes:
        wrapper: What comes before the first call.
        opener: What begins each call. With none, whatever follows the wrapper does.
        closer: What ends each call, which is not whole without it.
        wrapper_end: What comes after the last call. It may be missing from the text.
        needs_wrapper: Whether a call needs its wrapper. If not, the opener is marker enough.
        may_be_unmarked: Whether a call with no wrapper counts, if it is the whole turn.
    """

    wrapper: tuple[str, ...] = ()
    opener: tuple[str, ...] = ()
    closer: tuple[str, ...] = ()
    wrapper_end: tuple[str, ...] = ()
    needs_wrapper: bool = True
    may_be_unmarked: bool = False

    def read(self, tape: Tape, calls: Calls) -> Reading[None]:
        """Read a call, from its opener to its closer. Only the parser calls this.

        It raises ``Cut`` if the text ends first, and ``Mismatch`` if the text breaks the syntax.

        :meta private:
        """
        raise NotImplementedError
