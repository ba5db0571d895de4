r"""A sans-I/O toolkit for LLM provider protocols: bytes in, typed events out.

It never passes off a cut stream or half a tool call as whole:

>>> import tokenwire
>>> decoder = tokenwire.Decoder("ollama")
>>> decoder.feed(b'{"message": {"content": "Do not"}, "done": false}\n')[-1]
TextDelta(index=0, text='Do not', choice=0)
>>> verdict = decoder.finish()[-1]
>>> type(verdict.error).__name__, verdict.error.partial.text
('TruncatedError', 'Do not')

To read a response, start with `Decoder`. To call a model, give a `provider` and a `Request` to a
client from `tokenwire.drivers`. To test your own code with no network, see `tokenwire.testing`.

Names are imported on first use, so a program that only decodes does not load the rest.
"""

from typing import TYPE_CHECKING

__version__ = "0.2.0"  # the build reads it from here

if TYPE_CHECKING:
    from ._names.calls import *
    from ._names.decoding import *
    from ._names.others import *
    from ._names.requests import *
else:
    from .lazy import exports

    __getattr__, __dir__ = exports(
        __name__, "_names.decoding", "_names.requests", "_names.calls", "_names.others"
    )
