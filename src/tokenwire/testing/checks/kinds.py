"""The kinds of finding, and the selection of which ones fail a check."""

import re
from collections.abc import Iterable
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal[
    "half-call", "whole", "split", "retry", "cut", "early-call", "crash", "hang", "empty"
]

TITLES: dict[Kind, str] = {
    "half-call": "half a tool call was acted on",
    "whole": "a whole response in one chunk was read wrongly",
    "split": "a split changed the result",
    "retry": "a retry after a cut changed the result",
    "cut": "a cut reply passed for a whole response",
    "early-call": "a whole call was acted on although its reply was cut",
    "crash": "a split made it fail",
    "hang": "it hung",
    "empty": "a body with no content passed for a whole response",
}
"""What each kind means, worst first."""

FROM_SPLITS: set[Kind] = {"split", "crash", "hang"}
FROM_CUTS: set[Kind] = {"half-call", "retry", "cut", "early-call", "hang", "empty"}

Names: TypeAlias = str | Iterable[str]


class Selection:
    """Which kinds to look for, and which findings are known, as in "cut" or "cut:2" (in reply 2).

    Raises `ValueError` for a name that is neither.
    """

    def __init__(self, kinds: Names | None, accept: Names) -> None:
        wanted = list(TITLES) if kinds is None else _listed(kinds)
        self.accept = _listed(accept)
        for name in [*wanted, *(re.sub(r":[1-9][0-9]*\Z", "", name) for name in self.accept)]:
            if name not in TITLES:
                raise ValueError(f"{name!r} is not a kind of finding: {', '.join(TITLES)}")
        if not wanted:
            raise ValueError("there are no kinds of finding to look for")
        # A reply that cannot be read whole gets no trials, and that must not look like a pass.
        self.kinds = [kind for kind in TITLES if kind in wanted or kind == "whole"]

    def accepting(self, kind: Kind, reply: int) -> set[str]:
        """The entries of `accept` that cover a finding."""
        return {kind, f"{kind}:{reply}"}.intersection(self.accept)


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
