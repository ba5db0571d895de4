"""Reasoning tags and tool calls that open models write in their text.

The job is to take text like this apart while it streams::

    <think>Oslo, then.</think>Checking.<tool_call>{"name": "weather", "arguments": {}}</tool_call>
    └─────── Reasoning ──────┘└─ Text ┘└──────────────────────── ToolCall ───────────────────────┘

Theory of operation
-------------------

The hard part is that a piece of text can end anywhere, even inside a marker. Rather than track
that in every format, each grammar is written as if the whole turn were there. It is a generator
that puts questions to a `Tape`, such as "which of these markers comes next?". When the answer
depends on text that has not come, the tape yields, and the next piece resumes the grammar at that
very question. So `yield from` means "this may have to wait", and no split can change a result.

The tape only moves forward, which keeps the time linear. But a marker does not prove that a call
follows: the model may be speaking of the marker, or naming a tool that it was never offered. So the
tape records what it passes from a marker on, and `Calls.finding` says what that has turned out to
be. If it is a call, the recording is set aside. If not, the recording is written out as text.

A grammar gives up by raising `Cut` when the text has ended, or `Mismatch` when the text breaks its
rules. A call starts out marked as cut off, and only its grammar's reaching the end clears that
mark. So no way of giving up can leave a call that looks whole.

A worked example, in the "hermes" format, with a tool named "weather" on offer::

    piece                  what the grammar does                      events
    Checking.<tool_        waits: "<tool_" may begin a marker         Start, TextDelta
    call>{"name": "wea     starts to record, and waits for the name
    ther", "arguments": {  finds that the tool is on offer            BlockEnd, ToolCallStart, delta
    }}</tool_call>         reads the closer, and clears the mark      delta, BlockEnd
    (the end)                                                         Done

Had the name been "wealth", everything from the marker on would have come out as text.

Where things are
----------------

- `tape` has the questions, and `values` reads the values of arguments with them.
- `syntaxes` has a grammar for each way of writing a call, and `formats` describes each family of
  models as data over those.
- `turn` is the grammar of a whole turn: reasoning, then text and calls. It asks `quotes` whether a
  marker is inside Markdown code, and reports through `output` to an ordinary assembler.
- `parser` has the public classes. `stage` puts a parser behind a decoder, and `split` runs a
  finished message through a stage.
"""
