"""Keeps the table of ratios in docs/performance.md, one suite's rows at a time."""

import re
import textwrap

_OPENING, _CLOSING = "<!-- figures -->\n", "<!-- end of figures -->"
_HEADER = ["| Suite | Ratio | Median | Worst | Floor | Goal |", "|---|---|---|---|---|---|"]


def conditions(machine, versions):
    packages = ", ".join(f"{name} {version}" for name, version in sorted(versions.items()))
    return textwrap.fill(f"{machine}, with {packages}.", 100, break_on_hyphens=False)


def split_at_figures(page):
    """A page as three parts: through the opening marker, the figures, and the rest."""
    before, opening, rest = page.partition(_OPENING)
    figures, closing, after = rest.partition(_CLOSING)
    if not closing:
        raise ValueError("the page has no markers for its figures")
    return before + opening, figures, closing + after


def with_figures(page, suites, suite, targets, machine, versions):
    """The page with this suite's rows replaced. Rows stand in the order of `suites`."""
    before, figures, after = split_at_figures(page)
    table, _, footer = figures.partition("\n\n")
    rows = [row for row in table.splitlines()[len(_HEADER) :] if _suite_of(row) != suite]
    rows += [f"| {' | '.join([suite, *target.row()])} |" for target in targets]
    rows.sort(key=lambda row: suites.index(_suite_of(row)))
    listed = " ".join(footer.split()).partition(", with ")[2]
    earlier = dict(re.findall(r"(\S+) (\d\S*?)(?:,|\.$)", listed))
    lines = [*_HEADER, *rows, "", conditions(machine, earlier | versions)]
    return before + "".join(f"{line}\n" for line in lines) + after


def _suite_of(row):
    return row.split("|")[1].strip()
