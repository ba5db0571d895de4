"""The fast path: a delta that differs from the last only in its text is matched, not read.

Theory of operation
-------------------

Most of a stream is *runs* of frames that each add a little text to the same block. `FastPath`
watches the general path. When two frames in a row have each given a delta for one block, and the
second gave nothing else, it looks for a *matcher* that fits both. From then on, a frame that fits
the matcher becomes a delta at once. Any other frame goes down the general path, which also says
what is wrong with it. So the fast path can change only how long decoding takes, never its result.

For example, take this run::

    data: {"id":"c1","choices":[{"delta":{"content":"He"},"index":0}],"pad":"x7"}   read
    data: {"id":"c1","choices":[{"delta":{"content":"ll"},"index":0}],"pad":"q"}    read
    data: {"id":"c1","choices":[{"delta":{"content":"o!"},"index":0}],"pad":"m4z"}  matched
    └────────────── head ───────────────┘└─────────────── tail ──────────────────┘

The dialect's `DeltaFacts` sort the values into three kinds. "o!" is the *text*. "m4z" is *idle*:
the reader never looks at it. The 0 *steers*: it decides where the text goes. There are three
matchers, because one that is quick to use in every case is slow to make, and most runs are short.

- A `Stencil` compares all the bytes around the text. It is quick to make and to use, but it would
  not fit this run, whose idle value changes.
- A `Template` compares the head, and matches the tail with a regular expression, called a `Shape`,
  which has a hole for each value. It can also match all the frames of a large chunk at once. A
  shape holds nothing of one stream, so the decoders in a process share the `SHAPES` that any of
  them has learnt. But compiling one takes as long as reading a hundred frames.
- A `Lookalike` stands in until there is a shape. It parses each frame, and spares only the
  reader's work, so only the dialects whose readers have much to do ask for it.

There is one more shortcut, for frames of every kind: a chunk that is exactly one server-sent event
needs no splitter.

Readers know nothing of all this, and one that is not built in never meets it. The tests compare
each matcher with ``raw=True``, which uses only the general path.
"""
