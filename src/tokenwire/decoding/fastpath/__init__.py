"""The fast path: a delta that differs from the last only in its text is matched, not parsed.

Nearly all of a long stream is runs of frames like this one:

    data: {"id":"c1","choices":[{"delta":{"content":"Hel"},"index":0}],"pad":"x7"}
    └────────────── head ───────────────┘└─────────────── tail ──────────────────┘

Its dialect's `DeltaFacts` sort the values into three kinds. "Hel" is the *text*. "x7" is *idle*:
the reader never looks at it. The 0 *steers*: it decides where the text goes.

- A `Shape` is the tail as a regular expression, with a hole for each value. It holds nothing of
  one stream, so all the decoders in a process share the `SHAPES` that any of them has learnt.
- A `Template` binds a shape to one run: the head's bytes, the steering values, and the block.
  A frame that fits it would parse to the same thing with another text.
- A `Lookalike` stands in for a template where no shape is known. It parses each frame, and spares
  only the reader's work, so only the dialects whose readers have much to do ask for it.
- `FastPath` watches the general path. It makes a template only after two frames that both fit
  have each given a delta for the same block, and the second nothing else. Any other frame
  goes down the general path, which also says what is wrong with it.

So the fast path can change only how long decoding takes, never its result. Readers know nothing
of it, and one that is not built in never meets it.
"""
