"""What a check found, written for a person, as JSON, and as JUnit XML."""

import base64
import json
import os
import pathlib
import textwrap
from typing import TypeAlias
from xml.etree import ElementTree

import attrs

from .kinds import TITLES, Kind

File: TypeAlias = str | os.PathLike[str]

_LONGEST_REPRO_SHOWN = 20_000


@attrs.frozen(kw_only=True)
class Finding:
    """One kind of fault that a check found, with a small example.

    ``str(finding)`` is fit to paste into a bug report. A check picks the most telling example of
    each kind, and makes it smaller only in ways that keep it so. The kinds are, worst first:

    ``half-call``
        A call whose arguments were cut was acted on, or is in the result.
    ``whole``
        A whole response in one chunk made it fail, or gave something other than ``expect``. A reply
        that makes it fail gets no trials.
    ``split``
        A split changed the result or a request.
    ``retry``
        It asked again after a cut, but then did not end as usual.
    ``cut``
        It took a cut reply as whole: it returned a result, or went on with a new request.
    ``early-call``
        An agent acted on a whole call, although the reply was cut after it.
    ``crash``
        A split made it fail.
    ``hang``
        A command ran past the ``--timeout`` of ``tokenwire fuzz``.
    ``empty``
        It took a body with no content yet as a whole response.

    Attributes:
        kind: One of the names above.
        replies: Every reply that showed this kind, counted from 1.
        accepted: Whether ``accept`` names it, so that it does not fail the check.
        sent: How the example was split or cut, in words.
        expected: What the code under test should have done, in words.
        got: What it did, in words.
        repro: Lines that repeat it, in Python for a function and in shell for a command. They
            import the function if it is at the top level of a module.
        chunks: The example's input, which you can keep as a regression test.
        body: All of the response that `chunks` is a split or a start of.
        error: What the code under test raised, if anything.
    """

    kind: Kind
    replies: tuple[int, ...]
    accepted: bool
    sent: str
    expected: str
    got: str
    repro: str = attrs.field(repr=False)
    chunks: list[bytes] = attrs.field(repr=False, hash=False)
    body: bytes = attrs.field(repr=False)
    error: BaseException | None = attrs.field(repr=False, eq=False)

    @property
    def title(self) -> str:
        """The kind, what it means and where it was found, on one line."""
        noun = "reply" if len(self.replies) == 1 else "replies"
        return f"{self.kind}: {TITLES[self.kind]} ({noun} {', '.join(map(str, self.replies))})"

    def __str__(self) -> str:
        lines = [f"== {self.title}"]
        for label, text in (("sent", self.sent), ("expected", self.expected), ("got", self.got)):
            lines.append(f"{label + ':':<10}{textwrap.indent(text, ' ' * 10).lstrip()}")
        if len(self.repro) > _LONGEST_REPRO_SHOWN:
            lines.append("to repeat it: see `repro` in the JSON report, as it is too long to show")
        else:
            lines += ["to repeat it:", "", self.repro]
        return "\n".join(lines)


@attrs.frozen(kw_only=True)
class Report:
    """The result of a check. The findings that fail it come first, and worst first."""

    name: str
    kinds: list[Kind]
    """The kinds that were looked for."""
    findings: list[Finding]
    not_found: list[str]
    """The entries of `accept` that covered nothing."""
    splits: int
    cuts: int
    seed: int

    @property
    def failures(self) -> list[Finding]:
        """The findings that are not accepted."""
        return [finding for finding in self.findings if not finding.accepted]

    def as_text(self) -> str:
        """The verdict on one line, and then each failure in full."""
        counts = f"splits: {self.splits:,}, cuts: {self.cuts:,}, seed: {self.seed}"
        lines = [f"passed: {counts}"]
        if self.failures:
            lines = [f"failed: {', '.join(found.kind for found in self.failures)} ({counts})"]
        lines += [f"accepted {found.title}" for found in self.findings if found.accepted]
        if self.not_found:
            lines.append(f"accepted but not found: {', '.join(self.not_found)}")
        lines += [f"\n{finding}" for finding in self.failures]
        return "\n".join(lines)

    def as_json(self) -> str:
        """One line of JSON, in ASCII."""
        findings = [
            {
                "kind": finding.kind,
                "title": finding.title,
                "replies": finding.replies,
                "accepted": finding.accepted,
                "sent": finding.sent,
                "expected": finding.expected,
                "got": finding.got,
                "repro": finding.repro,
                "chunks": [base64.b64encode(chunk).decode() for chunk in finding.chunks],
            }
            for finding in self.findings
        ]
        fields = attrs.asdict(self, recurse=False)
        return json.dumps({"passed": not self.failures, **fields, "findings": findings})

    def as_junit(self) -> bytes:
        """A test case for each kind that was looked for. An accepted finding counts as skipped."""
        suite = ElementTree.Element("testsuite", name=self.name, tests=str(len(self.kinds)))
        for kind in self.kinds:
            case = ElementTree.SubElement(suite, "testcase", classname=self.name, name=kind)
            finding = next((found for found in self.findings if found.kind == kind), None)
            if finding is not None:
                tag = "skipped" if finding.accepted else "failure"
                ElementTree.SubElement(case, tag, message=finding.title).text = str(finding)
        suite.set("failures", str(len(suite.findall("*/failure"))))
        suite.set("skipped", str(len(suite.findall("*/skipped"))))
        suite.set("errors", "0")
        root = ElementTree.Element("testsuites")
        root.append(suite)
        document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
        return document


def save(file: File, document: bytes) -> None:
    """Write a report, and make its folder, which a fresh checkout in CI does not have."""
    path = pathlib.Path(file)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(document)


class CheckFailed(AssertionError):
    """`check_parser` or `check_agent` found faults. The message is the whole report.

    Attributes:
        findings: A `Finding` for each kind that is not accepted, worst first.
        kind: The kind of the worst finding.
        chunks: The input of the worst finding.
        body: The whole response of the worst finding.
    """

    def __init__(self, report: Report) -> None:
        super().__init__(report.as_text())
        self.findings = report.failures
        worst = self.findings[0]
        self.kind = worst.kind
        self.chunks = worst.chunks
        self.body = worst.body
        self.__cause__ = worst.error
