"""What a dialect's clients ask of a server apart from replies, which a gateway answers itself."""

from collections.abc import Callable, Sequence

import attrs

from ..model.blocks import JSONObject


@attrs.frozen
class Facts:
    """What a gateway can say without asking its upstream."""

    models: Sequence[str]
    """The names that it serves, or if the path names a model, that one."""
    tokens: int
    """An estimate of the tokens in the request's body."""


@attrs.frozen
class Endpoint:
    """One kind of question, and the function that spells its answer."""

    method: str
    path: str
    """A regular expression for how its path ends. A group named "model" takes a model's name."""
    answer: Callable[[Facts], JSONObject]
    header: str | None = attrs.field(default=None, kw_only=True)
    """One that only this dialect's clients send, if another dialect has the same path."""
