"""What a suite yields, and how it is written down."""

import math
import statistics

import attrs

from .timing import AtLeast

LINEAR = 1.5
"""Growth counts as linear while the cost of a unit rises by no more than this factor."""


def figure(value, scale=1.0):
    """Three significant digits."""
    if value is None:
        return "-"
    if isinstance(value, AtLeast):
        return "stopped"
    scaled = value * scale
    places = max(0, 2 - math.floor(math.log10(abs(scaled)))) if scaled else 0
    return f"{scaled:,.{places}f}"


def times(value):
    return f"{'over ' if isinstance(value, AtLeast) else ''}{figure(float(value))}x"


@attrs.frozen
class Table:
    title: str
    header: list[str]
    rows: list[list[str]] = attrs.Factory(list)
    labels: int = 1
    """How many columns hold words. The rest hold figures."""

    def __str__(self):
        widths = [max(4, *map(len, column)) for column in zip(self.header, *self.rows, strict=True)]

        def line(cells):
            padded = (
                cell.ljust(width) if place < self.labels else cell.rjust(width)
                for place, (cell, width) in enumerate(zip(cells, widths, strict=True))
            )
            return f"| {' | '.join(padded)} |"

        rule = [
            "-" * width if place < self.labels else "-" * (width - 1) + ":"
            for place, width in enumerate(widths)
        ]
        return "\n".join([f"{self.title}\n", *map(line, [self.header, rule, *self.rows])])


@attrs.frozen
class Target:
    """A ratio, measured on one or more named inputs. It is met only if it is met on all."""

    name: str
    ratios: dict[str, float]
    floor: float | None = None
    goal: float | None = None
    at_most: bool = False

    def verdict(self, bound):
        if bound is None:
            return "-"
        wanted = f"{'at most ' if self.at_most else ''}{bound:g}x"
        if not self.ratios:
            return f"{wanted}: not run"
        missed = sum(r > bound if self.at_most else r < bound for r in self.ratios.values())
        if not missed:
            return f"{wanted}: met"
        share = f" on {missed} of {len(self.ratios)}" if len(self.ratios) > 1 else ""
        return f"{wanted}: **missed**{share}"

    def row(self):
        median = worst = "-"
        if self.ratios:
            median = times(statistics.median_low(self.ratios.values()))
        if len(self.ratios) > 1:
            name = (max if self.at_most else min)(self.ratios, key=self.ratios.get)
            worst = f"{times(self.ratios[name])} ({name})"
        return [self.name, median, worst, self.verdict(self.floor), self.verdict(self.goal)]


def target_table(targets):
    header = ["Ratio", "Median", "Worst", "Floor", "Goal"]
    return Table("Targets:", header, [target.row() for target in targets], labels=len(header))
