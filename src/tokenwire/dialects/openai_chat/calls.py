"""Which call a tool fragment belongs to.

Theory of operation
-------------------

OpenAI gives each fragment the `index` of its call, and the first one an id and a name as well.
Compatible servers leave the index out, make it always 0, or count fragments with it. They repeat
ids, change them, or send none, and may send a name late or in pieces. A wrong guess joins two calls
or splits one, so the router goes by the strongest evidence that a fragment has:

1. Its index points to a call. If it has no index, it points to the latest call.
2. If it has no id or name, or has that call's own id and no other name, it continues that call.
3. Another id that is known picks out its own call. A new id with a name starts a call.
4. Otherwise the arguments decide. The fragment starts a call only if the call that it points to is
   whole already, and the fragment could be the start of another.

A fragment with a new index starts a call if it has a name, unless it only brings the arguments that
a call with that id and name still lacks. With no name, it continues the call that has its id. With
neither, it points to the latest call, and rule 4 decides.

For example, from a server that sends no index:

    id "a", name "read", arguments '{"path":'      starts call a
    arguments '"x"}'                               continues a, by rule 2
    id "b", name "read", arguments '{"path":'      starts call b, by rule 3
    id "c", arguments '"y"}'                       continues b, which is not whole, by rule 4

Fragments of different calls may interleave, so no call is closed here. They all end with the
response, when the assembler judges whether each is whole.
"""

from collections.abc import Callable

import msgspec

from ...assembly.assembler import Assembler
from ...assembly.drafts import CUT_INPUT, CallDraft, OpaqueDraft
from ...json.codec import dumps, loads
from ...json.repair import BadJSON
from ...model.blocks import CUSTOM_CALL, Block, Opaque
from .wire import Fragment, Function

_MAX_NAME = 4096
_MAX_WHOLENESS_CHECKS = 16  # each parses all the arguments so far


class _CustomDraft(OpaqueDraft):
    """A call to a custom tool. It is kept in the vendor's shape, as its input is not JSON."""

    label = "a custom tool call"

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        data = self.data | {"custom": self.data["custom"] | {"input": self.text}}
        return Opaque(self.type, data | {CUT_INPUT: self.text} if cut else data)


class CallRouter:
    """The tool calls of one choice."""

    def __init__(self, out: Assembler, choice: int) -> None:
        self._out = out
        self._choice = choice
        self._by_index: dict[int, CallDraft] = out.table()
        self._by_id: dict[str, CallDraft] = out.table()
        self._customs: dict[int | None, _CustomDraft] = out.table()
        self._last: CallDraft | None = None
        """The call that had the latest fragment."""
        self._checks_left = _MAX_WHOLENESS_CHECKS

    def fragment(self, fragment: Fragment, *, is_whole: bool = False) -> None:
        """Apply a streamed fragment."""
        out = self._out
        function = fragment.function or Function(fragment.name, fragment.arguments)
        name, arguments = function.name, function.arguments
        call = self._find(fragment, function)
        continues = call is not None
        if call is None:
            if not (fragment.id or name or arguments):
                return
            call = self._open(fragment, name)
        elif name and name != call.name:
            out.note("split_tool_name")
            if len(call.name) + len(name) > _MAX_NAME:
                raise out.malformed(f"makes a tool's name over {_MAX_NAME:,} characters")
            out.update(call, name=call.name + name)
        if fragment.id and not call.id:
            out.update(call, id=fragment.id)
            self._by_id[call.id] = call
        if continues and not _continues(call, fragment.id, name):
            out.note("unclear_tool_fragment")
        if fragment.index is None:
            out.note("missing_tool_index")
        elif self._by_index.get(fragment.index) is not call:
            self._by_index[fragment.index] = call
        self._last = call
        signature = fragment.extra_content and google_signature(fragment.extra_content)
        if signature:
            out.sign(call, signature)
        # Names can come in pieces, so one is whole only when something else follows it.
        if not call.announced and call.name and (arguments or not name):
            self._announce(call)
        if arguments is not None:
            if type(arguments) is not str:
                out.note("object_arguments")
                out.update(call, closed_up=True)
                arguments = dumps(arguments).decode() if arguments else ""
            append = out.append if is_whole else out.append_arguments
            append(call, arguments)

    def custom(self, fragment: Fragment, whole: bool) -> None:
        """Apply a fragment of a call to a custom tool, whose input is free text."""
        out, custom = self._out, fragment.custom or {}
        draft = self._customs.get(fragment.index)
        if whole or draft is None or fragment.id not in (None, "", draft.data["id"]):
            data = {"id": fragment.id, "type": "custom", "custom": custom}
            draft = out.open_opaque(_CustomDraft, CUSTOM_CALL, data, self._choice)
            self._customs[fragment.index] = draft
        text = custom.get("input")
        if isinstance(text, str):
            out.append(draft, text)

    def whole(self, fragment: Fragment) -> None:
        """Apply a call from an unstreamed reply, where each entry is a call of its own."""
        self._by_id.clear()
        self._by_index.clear()
        self.fragment(msgspec.structs.replace(fragment, index=0), is_whole=True)

    def doubt_last(self) -> None:
        """The latest call began after the finish reason, and nothing has said that it ended."""
        if self._last is not None:
            self._out.update(self._last, needs_arguments=True)

    def _find(self, fragment: Fragment, function: Function) -> CallDraft | None:
        """The call that a fragment continues, or `None` if it starts one."""
        call = self._last if fragment.index is None else self._by_index.get(fragment.index)
        if call is None:
            return self._find_without_index(fragment, function)
        if _continues(call, fragment.id, function.name):
            return call
        if fragment.id and call.id and fragment.id != call.id:
            known = self._by_id.get(fragment.id)
            if known is not None:
                return known
            if function.name:
                return None
        return None if self._starts_anew(call, function) else call

    def _find_without_index(self, fragment: Fragment, function: Function) -> CallDraft | None:
        """The same, for a fragment whose index is new."""
        # Some servers give parallel calls one id; others count fragments in `index`.
        known = self._by_id.get(fragment.id or "")
        if function.name:
            # The same id and name again, now with the arguments that the first lacked.
            repeats = known and known.name == function.name and not known.text
            return known if repeats and function.arguments else None
        if fragment.id:
            return known
        if self._last is None or self._starts_anew(self._last, function):
            return None
        return self._last

    def _starts_anew(self, call: CallDraft, function: Function) -> bool:
        """Whether the call is whole already, and this fragment can only be another's start."""
        arguments = function.arguments
        if type(arguments) is str and arguments and not arguments.lstrip().startswith("{"):
            return False
        if not arguments and call.name in ("", function.name or call.name):
            return False
        if call.closed_up:  # its arguments came as an object
            return True
        if call.starting_input and not call.text:  # so far, they are `{}`
            is_labelled = call.id and not call.has_invented_id
            repeats_name = is_labelled and function.name == call.name and arguments != "{}"
            return bool(function.name) and not repeats_name
        if not (call.has_closing_brace() and self._checks_left):
            return False
        try:
            loads(call.text.encode(), self._out.limits.max_depth)
        except BadJSON:
            self._checks_left -= 1
            return False
        return True

    def _open(self, fragment: Fragment, name: str | None) -> CallDraft:
        """Open the call that a fragment starts."""
        if self._last is not None:
            if self._last.name:
                self._announce(self._last)
            # The model went on to this call, so it was not cut in the last one's object.
            self._out.update(self._last, closed_up=False)
        if fragment.index in self._by_index:
            self._out.note("reused_tool_index")
        call = self._out.open_call(fragment.id, name, self._choice)
        if fragment.id:
            self._by_id[fragment.id] = call
        self._checks_left = _MAX_WHOLENESS_CHECKS
        return call

    def _announce(self, call: CallDraft) -> None:
        if not call.id:
            self._out.note("missing_tool_id")
        self._out.announce(call)


def _continues(call: CallDraft, id: str | None, name: str | None) -> bool:
    """Whether a fragment's labels alone show that it belongs to the call at its index."""
    if not (id or name):
        return True
    return id == call.id and (not name or name == call.name)


def google_signature(extra_content: dict[str, object]) -> str | None:
    """The thought signature that Gemini's compatible endpoint puts on a message or call."""
    google = extra_content.get("google")
    signature = google.get("thought_signature") if isinstance(google, dict) else None
    return signature if isinstance(signature, str) else None
