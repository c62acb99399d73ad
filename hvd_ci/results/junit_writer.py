"""Write runs as JUnit, a case at a time: a suite's tree takes ten times the room of its text."""

import io
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from lxml import etree

from hvd_ci.results.junit import ORIGIN
from hvd_ci.results.model import CaseId, Counts, Outcome, Run

_TAGS = {Outcome.SKIPPED: "skipped", Outcome.FAILED: "failure", Outcome.ERROR: "error"}
_time = lru_cache(maxsize=4096)("{:.3f}".format)


@dataclass(frozen=True)
class JUnitSuite:
    """A <testsuite> to write."""

    name: str
    runs: Collection[Run]
    properties: Mapping[str, str] = field(default_factory=dict)
    # The `type` of a skip, by which pytest tells an expected failure from other skips.
    skip_types: Mapping[CaseId, str] = field(default_factory=dict)


def junit_of(name: str, suites: Sequence[JUnitSuite], clean: Callable[[str], str]) -> bytes:
    """Return a JUnit file. `clean` must rid a text of the characters that XML forbids."""
    totals = _totals(Counts.of(run.outcome for suite in suites for run in suite.runs))
    output = io.BytesIO()
    with etree.xmlfile(output, encoding="utf-8") as file:
        file.write_declaration()
        with file.element("testsuites", {"name": name, **totals}):
            file.write("\n")
            writer = _SuiteWriter(file, clean)
            for suite in suites:
                writer.write(suite)
    return output.getvalue()


def _totals(counts: Counts) -> dict[str, str]:
    numbers = (counts.total, counts.failed, counts.errors, counts.skipped)
    return dict(zip(("tests", "failures", "errors", "skipped"), map(str, numbers), strict=True))


class _SuiteWriter:
    def __init__(self, file: Any, clean: Callable[[str], str]) -> None:
        self._file = file
        self._clean = clean
        # Names and messages repeat in every rank and cell.
        self._short = lru_cache(maxsize=4096)(clean)

    def write(self, suite: JUnitSuite) -> None:
        file, runs = self._file, suite.runs
        totals = _totals(Counts.of(run.outcome for run in runs))
        seconds = f"{sum(run.seconds for run in runs):.3f}"
        properties = etree.Element("properties")
        for key, value in suite.properties.items():
            etree.SubElement(properties, "property", name=key, value=self._short(value))
        with file.element(
            "testsuite", {"name": self._clean(suite.name), **totals, "time": seconds}
        ):
            file.write("\n")
            if suite.properties:
                file.write(properties, pretty_print=True)
            # Filling in one element again is quicker than making a new one.
            plain = etree.Element("testcase")
            plain.tail = "\n"
            for run in runs:
                has_details = any(run[3:])  # The fields after test, outcome and seconds.
                if run.outcome is Outcome.PASSED and not has_details:
                    file.write(self._named(plain, run))
                else:
                    file.write(self._case(run, suite.skip_types.get(run.test)), pretty_print=True)
        file.write("\n")

    def _named(self, case: etree._Element, run: Run) -> etree._Element:
        case.set("classname", self._short(run.test.classname))
        case.set("name", self._short(run.test.name))
        case.set("time", _time(run.seconds))
        return case

    def _case(self, run: Run, skip_type: str | None) -> etree._Element:
        case = self._named(etree.Element("testcase"), run)
        if run.file:
            case.set("file", self._short(run.file))
        if run.origin:
            case.set(ORIGIN, self._short(run.origin))
        if run.line:
            case.set("line", str(run.line))
        tag = "flakyFailure" if run.flaky else _TAGS.get(run.outcome)
        if tag:
            child = etree.SubElement(case, tag, message=self._short(run.message))
            child.text = self._clean(run.detail) if run.detail else None
            if tag == "skipped" and skip_type:
                child.set("type", skip_type)
        return case
