"""Everything public says what it is for, and the examples in docstrings run."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import attrs
import pytest

import tokenwire
from tests.support.reference import public_names

SOURCE = Path(tokenwire.__file__).parent
PUBLIC = {
    f"{module}.{name}": getattr(importlib.import_module(module), name)
    for module, names in public_names().items()
    for name in names
}
CLASSES = {name: value for name, value in PUBLIC.items() if inspect.isclass(value)}
MAIN_ENTRANCES = """
    Decoder decode Request provider parse_request Call Retry Timeouts ToolLoop Encoder Translator
    PartialJSON MarkupParser Relay
""".split()


def modules_with_examples():
    for path in sorted(SOURCE.rglob("*.py")):
        if ">>> " in path.read_text(encoding="utf-8"):
            parts = path.relative_to(SOURCE.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


def methods_and_properties(cls):
    """The public ones that tokenwire defines, on the class or on any of its bases."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("tokenwire.")]
    for name in sorted({name for base in ours for name in vars(base) if name[0] != "_"}):
        member = inspect.getattr_static(cls, name)
        if inspect.isroutine(member) or isinstance(member, property):
            yield name


def undescribed_fields(cls):
    """A field may be described by a public base, but not by one that users never see."""
    docstrings = [base.__doc__ or "" for base in cls.__mro__ if base in CLASSES.values()]
    entries = re.findall(r"^ +(\w+):", "\n".join(docstrings), re.M)
    fields = [field.name for field in attrs.fields(cls) if field.name[0] != "_"]
    return [name for name in fields if name not in entries]


@pytest.mark.parametrize("module", list(modules_with_examples()))
def test_the_examples_in_docstrings_run(module):
    results = doctest.testmod(importlib.import_module(module), verbose=False)
    assert results.attempted > 0
    assert results.failed == 0


def test_each_main_entrance_has_an_example():
    assert [name for name in MAIN_ENTRANCES if ">>> " not in getattr(tokenwire, name).__doc__] == []


def test_each_public_class_and_function_has_a_docstring():
    assert [
        name
        for name, value in PUBLIC.items()
        if (inspect.isclass(value) or inspect.isfunction(value)) and not value.__doc__
    ] == []


def test_each_public_method_and_property_has_a_docstring():
    # As in `help()`, an override may take the docstring of the method that it overrides.
    assert [
        f"{name}.{member}"
        for name, cls in CLASSES.items()
        for member in methods_and_properties(cls)
        if not inspect.getdoc(getattr(cls, member))
    ] == []


def test_each_public_field_has_an_entry_in_the_docstring_of_its_class():
    assert [
        f"{name}.{field}"
        for name, cls in CLASSES.items()
        if attrs.has(cls)
        for field in undescribed_fields(cls)
    ] == []
