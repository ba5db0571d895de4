import inspect

import pytest

from tokenwire.schema.docstrings import read_docstring

GOOGLE = """Find a city.

    Args:
        name (dict(str, int), optional): Its name: any
            spelling (or none): fine.

        limit:
            At most this many.

    Returns:
        rows: The rows.
    """
NUMPY = """Find a city.

    Parameters
    ----------
    name : str, optional
        Its name: any
        spelling (or none): fine.
    limit
        At most this many.

    Returns
    -------
    rows : list
    """
SPHINX = """Find a city.

    :param dict[str, int] name: Its name: any
        spelling (or none): fine.
    :param limit: At most this many.
    :type limit: int
    :returns: The rows.
    """


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        (GOOGLE, "Returns:\n    rows: The rows."),
        (NUMPY, "Returns\n-------\nrows : list"),
        (SPHINX, ":returns: The rows."),
    ],
)
def test_each_style(text, rest):
    assert read_docstring(inspect.cleandoc(text)) == (
        f"Find a city.\n\n{rest}",
        {"name": "Its name: any spelling (or none): fine.", "limit": "At most this many."},
    )


def test_a_section_on_the_first_line():
    assert read_docstring("Args:\na: One.\nb: Two.") == ("", {"a": "One.", "b": "Two."})


@pytest.mark.parametrize("text", ["", "Note: slow.", "Run.\n\nArgs:\n    as for the shell"])
def test_what_is_not_understood_is_kept(text):
    assert read_docstring(text) == (text, {})
