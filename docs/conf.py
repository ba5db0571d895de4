"""Sphinx settings. Build the site with `sphinx-build -W docs docs/_build`."""

import inspect
import re
import sys
import types
import typing

import attrs
from sphinx.pycode import ModuleAnalyzer
from sphinx.util.inspect import object_description
from sphinx.util.typing import stringify_annotation

import tokenwire
import tokenwire.testing

project = html_title = "tokenwire"
release = tokenwire.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3  # so that `[x](page.md#heading)` works here as it does in plain Markdown

default_role = "py:obj"
add_module_names = False
python_maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    # The clients get their methods from private bases. Those of the built-in bases are left out.
    "inherited-members": "object, BaseException, str, dict, tuple",
}
napoleon_custom_sections = [("Attributes", "params_style")]


def union_aliases():
    """Each public union as autodoc spells it out, longest first, with its alias."""
    aliases = {}
    for module in (tokenwire, tokenwire.testing):
        for name in module.__all__:
            value = getattr(module, name)
            if typing.get_origin(value) in (typing.Union, types.UnionType):
                aliases[stringify_annotation(value, "smart")] = name
    return sorted(aliases.items(), key=lambda pair: len(pair[0]), reverse=True)


UNION_ALIASES = union_aliases()
SETTINGS = (tokenwire.Limits(), tokenwire.Retry(), tokenwire.Timeouts(), tokenwire.Usage())
LONGEST_DEFAULT = 80


def short_default(default):
    """A default as a signature should show it. One that is long or is not Python is `...`."""
    spelling = object_description(default)
    if default in SETTINGS:
        return f"{type(default).__name__}()"
    if default is attrs.NOTHING or "<" in spelling or len(spelling) > LONGEST_DEFAULT:
        return "..."
    return spelling


def shorten_signature(app, what, name, value, options, parameters, returns):
    """Write each union by its alias, and each default in short."""
    if not parameters:
        return None
    if what == "class" and typing.Protocol in value.__bases__:
        return "", ""  # nobody constructs a protocol
    for parameter in inspect.signature(value).parameters.values():
        if parameter.default is not parameter.empty:
            long, short = object_description(parameter.default), short_default(parameter.default)
            parameters = parameters.replace(f"= {long}", f"= {short}")
    returns = returns or ""
    for union, alias in UNION_ALIASES:
        whole_union = re.compile(rf"{re.escape(union)}(?!\w)")
        parameters, returns = whole_union.sub(alias, parameters), whole_union.sub(alias, returns)
    return parameters, returns


def describe_value(app, what, name, value, options, lines):
    """Give an alias or a constant the docstring under its definition, not that of its type."""
    if what != "data":
        return
    short_name = name.rpartition(".")[2]
    lines.clear()
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("tokenwire.") and vars(module).get(short_name) is value:
            docstrings = ModuleAnalyzer.for_module(module_name).find_attr_docs()
            lines += docstrings.get(("", short_name), [])
    if isinstance(value, types.UnionType) and all(map(attrs.has, value.__args__)):
        members = ", ".join(f"`{member.__name__}`" for member in value.__args__)
        lines += ["", f"It is any of {members}.", ""]


def find_in_any_module(app, env, node, text):
    """Link a name that is public in another module than the docstring that mentions it."""
    if node.get("refdomain") != "py":
        return None
    python = env.get_domain("py")
    target = node["reftarget"]
    if target.startswith("tokenwire."):  # a type in a signature, named by where it is defined
        target = target.rpartition(".")[2]
    for module in sorted(python.modules):
        name = f"{module}.{target}"
        if name in python.objects:
            return python.resolve_xref(env, node["refdoc"], app.builder, "obj", name, node, text)
    return None


def setup(app):
    """Sphinx calls this."""
    app.connect("autodoc-process-signature", shorten_signature)
    app.connect("autodoc-process-docstring", describe_value)
    app.connect("missing-reference", find_in_any_module)
