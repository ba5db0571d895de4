"""Test your own code against cut, split and failing streams.

Names are imported on first use, because every pytest run imports this package for its plugin. The
plugin has the fixtures ``fake_provider``, a `FakeProviderFactory`, and ``llm_recording``, a
`Recording`. The Hypothesis strategies are in `tokenwire.testing.strategies`.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._names import *
else:
    from ..lazy import exports

    __getattr__, __dir__ = exports(__name__, "_names")
