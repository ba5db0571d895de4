"""The formats, as data, and their registry."""

import functools
from collections.abc import Iterable

import attrs

from .syntaxes.json_calls import JSONObjectCall, NamedJSONCall
from .syntaxes.literals import LiteralCall, PythonCalls
from .syntaxes.syntax import CallSyntax
from .syntaxes.tagged import NestedCall, TaggedCall

THINK_TAGS = (
    *((f"<{tag}>", f"</{tag}>") for tag in ("think", "thinking", "mm:think", "seed:think")),
    ("[THINK]", "[/THINK]"),
)


@attrs.frozen
class MarkupFormat:
    """How one family of models writes a turn. Pass it to `register_markup`.

    Attributes:
        name: What `~tokenwire.Markup` calls it.
        calls: Each way in which its models write a call, as a `CallSyntax`.
        reasoning: Each opener that may begin a turn, with its closer. The default is the tags of
            the ``"think"`` format.
        silent: Markers in an answer that mean nothing to its reader, and are left out.
        has_channels: Whether a turn may be a row of Harmony messages.
    """

    name: str
    calls: tuple[CallSyntax, ...] = ()
    reasoning: tuple[tuple[str, str], ...] = THINK_TAGS
    silent: tuple[str, ...] = ()
    has_channels: bool = False


def _invoke(prefixes: Iterable[str], wrappers: Iterable[str]) -> TaggedCall:
    """`<invoke name="f"><parameter name="a">`, with any of the prefixes on each tag."""

    def tags(*patterns: str) -> tuple[str, ...]:
        return tuple(pattern.format(prefix) for pattern in patterns for prefix in prefixes)

    return TaggedCall(
        wrapper=tags(*(f"<{{}}{wrapper}>" for wrapper in wrappers)),
        opener=tags("<{}invoke "),
        parameter=tags("<{}parameter "),
        parameter_end=tags("</{}parameter>"),
        closer=tags("</{}invoke>"),
        wrapper_end=tags(*(f"</{{}}{wrapper}>" for wrapper in wrappers)),
        has_attributes=True,
        needs_wrapper=False,
    )


_DSML_TOKENS = [f"{bar}DSML{bar}{gap}" for bar in ("｜", "｜｜", "|", "||") for gap in ("", " ")]
_M3 = "]<]minimax[>["

_QWEN = TaggedCall(
    wrapper=("<tool_call>",),
    opener=("<function=",),
    parameter=("<parameter=",),
    parameter_end=("</parameter>",),
    closer=("</function>",),
    wrapper_end=("</tool_call>",),
    is_padded=True,
    needs_wrapper=False,
)
_SEED = attrs.evolve(
    _QWEN,
    wrapper=("<seed:tool_call>",),
    wrapper_end=("</seed:tool_call>",),
    is_padded=False,
    needs_wrapper=True,
)
_GLM = TaggedCall(
    wrapper=("<tool_call>",),
    tag_end=(),
    parameter=("<arg_key>",),
    key_end=("</arg_key>",),
    value_start=("<arg_value>",),
    parameter_end=("</arg_value>",),
    closer=("</tool_call>",),
)
_DEEPSEEK = NamedJSONCall(
    wrapper=("<｜tool▁calls▁begin｜>",),
    opener=("<｜tool▁call▁begin｜>",),
    separator=("<｜tool▁sep｜>",),
    closer=("<｜tool▁call▁end｜>",),
    wrapper_end=("<｜tool▁calls▁end｜>",),
    needs_wrapper=False,
)
_KIMI_K2 = NamedJSONCall(
    wrapper=("<|tool_calls_section_begin|>",),
    opener=("<|tool_call_begin|>",),
    id_pattern=r"(?:functions\.)?(.+?)(?::\d+)?",
    separator=("<|tool_call_argument_begin|>",),
    closer=("<|tool_call_end|>",),
    wrapper_end=("<|tool_calls_section_end|>",),
    needs_wrapper=False,
)
_KIMI_K3 = TaggedCall(
    wrapper=("<|open|>tools<|sep|>",),
    opener=("<|open|>call ",),
    tag_end=("<|sep|>",),
    parameter=("<|open|>argument ",),
    key_end=("<|sep|>",),
    parameter_end=("<|close|>argument<|sep|>",),
    json_tags=("<|open|>json", "<|close|>json<|sep|>"),
    closer=("<|close|>call<|sep|>",),
    wrapper_end=("<|close|>tools<|sep|>",),
    has_attributes=True,
    needs_wrapper=False,
)
_MINIMAX_M3 = NestedCall(
    wrapper=(f"{_M3}<tool_call>",),
    opener=(f"{_M3}<invoke ",),
    parameter=(f"{_M3}<",),
    parameter_end=(f"{_M3}</",),
    closer=(f"{_M3}</invoke>",),
    wrapper_end=(f"{_M3}</tool_call>",),
    has_attributes=True,
    needs_wrapper=False,
)
_MISTRAL = (
    JSONObjectCall(wrapper=("[TOOL_CALLS]",)),
    NamedJSONCall(wrapper=("[TOOL_CALLS]",), id_marker=("[CALL_ID]",), separator=("[ARGS]",)),
)
_PYTHONIC = PythonCalls(
    wrapper=("<|tool_call_start|>", "<|python_start|>"),
    wrapper_end=("<|tool_call_end|>", "<|python_end|>"),
    may_be_unmarked=True,
)

_BUILT_IN = (
    MarkupFormat("none", reasoning=()),
    MarkupFormat("think"),
    MarkupFormat("hermes", (JSONObjectCall(wrapper=("<tool_call>",), closer=("</tool_call>",)),)),
    MarkupFormat("qwen-xml", (_QWEN, _SEED)),
    MarkupFormat("glm", (_GLM,)),
    MarkupFormat("deepseek-v3", (_DEEPSEEK,)),
    MarkupFormat("deepseek-v3.1", (_DEEPSEEK,)),
    MarkupFormat(
        "dsml",
        (_invoke([*_DSML_TOKENS, ""], "function_calls tool_calls calls toolcalls tool".split()),),
    ),
    MarkupFormat("kimi-k2", (_KIMI_K2,)),
    MarkupFormat(
        "kimi-k3",
        (_KIMI_K3,),
        reasoning=(("<|open|>think<|sep|>", "<|close|>think<|sep|>"),),
        silent=("<|open|>response<|sep|>", "<|close|>response<|sep|>", "<|close|>message<|sep|>"),
    ),
    MarkupFormat("minimax-m2", (_invoke(["", "atem:"], ["minimax:tool_call", "function_calls"]),)),
    MarkupFormat("minimax-m3", (_MINIMAX_M3,)),
    MarkupFormat("mistral", _MISTRAL),
    MarkupFormat(
        "llama-json",
        (JSONObjectCall(wrapper=("<|python_tag|>",), opener=("{",), may_be_unmarked=True),),
    ),
    MarkupFormat("pythonic", (_PYTHONIC,)),
    MarkupFormat("harmony", has_channels=True),
    MarkupFormat(
        "gemma4",
        (LiteralCall(wrapper=("<|tool_call>",), opener=("call:",), closer=("<tool_call|>",)),),
        reasoning=(("<|channel>thought", "<channel|>"), *THINK_TAGS),
    ),
)
_formats = {each.name: each for each in _BUILT_IN}


def register_markup(format: MarkupFormat) -> None:
    """Make a format known by its name, and to ``"auto"``, for the whole process.

    Raises:
        ValueError: There is already a format of that name.
    """
    if format.name in markup_names():
        raise ValueError(f"there is already a markup format named {format.name!r}")
    _formats[format.name] = format


def markup_names() -> list[str]:
    """Return the names of the formats that `Markup` takes."""
    return [*_formats, "auto"]


def format_named(name: str) -> MarkupFormat:
    """The format of this name. Raises `ValueError` if there is none."""
    if name == "auto":
        return _union(tuple(_formats))
    if name not in _formats:
        raise ValueError(f"unknown markup {name!r}: use one of {', '.join(markup_names())}")
    return _formats[name]


@functools.cache
def _union(names: tuple[str, ...]) -> MarkupFormat:
    formats = [_formats[name] for name in names]
    return MarkupFormat(
        "auto",
        calls=tuple(dict.fromkeys(syntax for each in formats for syntax in each.calls)),
        reasoning=tuple(dict.fromkeys(pair for each in formats for pair in each.reasoning)),
        silent=tuple(marker for each in formats for marker in each.silent),
        has_channels=True,
    )
