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
    clean = lru_cache(maxsize=4096)(clean)  # Names and messages repeat in every rank and cell.
    output = io.BytesIO()
    with etree.xmlfile(output, encoding="utf-8") as file:
        file.write_declaration()
        with file.element("testsuites", {"name": name, **totals}):
            file.write("\n")
            for suite in suites:
                _write_suite(file, suite, clean)
    return output.getvalue()


def _totals(counts: Counts) -> dict[str, str]:
    numbers = (counts.total, counts.failed, counts.errors, counts.skipped)
    return dict(zip(("tests", "failures", "errors", "skipped"), map(str, numbers), strict=True))


def _write_suite(file: Any, suite: JUnitSuite, clean: Callable[[str], str]) -> None:
    totals = _totals(Counts.of(run.outcome for run in suite.runs))
    seconds = f"{sum(run.seconds for run in suite.runs):.3f}"
    with file.element("testsuite", {"name": clean(suite.name), **totals, "time": seconds}):
        file.write("\n")
        if suite.properties:
            properties = etree.Element("properties")
            for key, value in suite.properties.items():
                etree.SubElement(properties, "property", name=key, value=clean(value))
            file.write(properties, pretty_print=True)
        for run in suite.runs:
            file.write(_case(run, suite.skip_types.get(run.test), clean), pretty_print=True)
    file.write("\n")


def _case(run: Run, skip_type: str | None, clean: Callable[[str], str]) -> etree._Element:
    case = etree.Element("testcase")
    case.set("classname", clean(run.test.classname))
    case.set("name", clean(run.test.name))
    case.set("time", f"{run.seconds:.3f}")
    if run.file:
        case.set("file", clean(run.file))
    if run.origin:
        case.set(ORIGIN, clean(run.origin))
    if run.line:
        case.set("line", str(run.line))
    tag = "flakyFailure" if run.flaky else _TAGS.get(run.outcome)
    if tag:
        child = etree.SubElement(case, tag, message=clean(run.message))
        child.text = clean(run.detail) or None
        if tag == "skipped" and skip_type:
            child.set("type", skip_type)
    return case
