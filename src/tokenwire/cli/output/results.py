"""The results of `check`, for people and for programs."""

from typing import Any, TextIO

from ...conformance import Departure
from ...conformance.battery import Result
from ...providers.provider import Provider
from .report import departure_json, departure_rows, print_rows
from .terminal import Style, paint, safe_line

_OUTCOMES: dict[str, tuple[str, Style]] = {
    "pass": ("ok", "green"),
    "fault": ("SERVER", "red"),
    "warning": ("warning", "yellow"),
    "model": ("model", "cyan"),
    "skipped": ("skipped", "dim"),
    "blocked": ("blocked", "yellow"),
}


class ResultTable:
    """Prints a row as each result comes, then each departure once. With no stream it is quiet."""

    def __init__(self, provider: Provider, stream: TextIO | None) -> None:
        self._provider = provider
        self._stream = stream
        self._results: list[Result] = []
        self._kinds: set[str] = set()
        self._news: dict[str, list[Departure]] = {}
        """By check, the departures that no earlier check had."""

    def add(self, result: Result) -> None:
        if not self._results:
            self._print(f"{'check':<17}{'result':<9}{'form':<9}detail", "bold")
        self._results.append(result)
        self._news[result.name] = [new for new in result.departures if new.kind not in self._kinds]
        self._kinds.update(departure.kind for departure in result.departures)
        if self._stream is not None:
            cells = [self._cell(result.outcome), self._cell(result.form)]
            self._print(f"{result.name:<17}{''.join(cells)}{safe_line(result.detail)}")

    def count(self, severity: str) -> int:
        """How many different departures have this severity."""
        return sum(
            departure.severity == severity for news in self._news.values() for departure in news
        )

    def finish(self) -> None:
        if self._stream is None:
            return
        for name, departures in self._news.items():
            if departures:
                self._print(f"\n{name}", "bold")
                print_rows(list(departure_rows(departures)), self._stream)
        faults, warnings = self.count("fault"), self.count("warning")
        summary = f"\n{self._provider.dialect}: faults {faults}, warnings {warnings}"
        blocked = self._count_blocked()
        if blocked:
            summary += f", but {blocked} of {len(self._results)} checks were blocked"
        self._print(summary, "red" if faults or blocked else "green")

    def as_json(self) -> dict[str, Any]:
        return {
            "dialect": self._provider.dialect,
            "model": self._provider.model,
            "faults": self.count("fault"),
            "warnings": self.count("warning"),
            "blocked": self._count_blocked(),
            "checks": [_result_json(result) for result in self._results],
        }

    def _count_blocked(self) -> int:
        return sum(result.outcome == "blocked" for result in self._results)

    def _cell(self, outcome: str) -> str:
        assert self._stream is not None
        word, style = _OUTCOMES[outcome]
        return paint(word.ljust(9), style, self._stream)

    def _print(self, line: str, style: Style = "normal") -> None:
        if self._stream is not None:
            print(paint(line, style, self._stream), file=self._stream, flush=True)


def _result_json(result: Result) -> dict[str, Any]:
    return {
        "name": result.name,
        "outcome": result.outcome,
        "form": result.form,
        "detail": result.detail,
        "departures": [departure_json(departure) for departure in result.departures],
        "request": result.sent.decode(),
        "status": result.status,
        "response": result.body.decode(errors="backslashreplace"),
    }
