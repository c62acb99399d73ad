"""One JUnit file of every run that counts, for other tools."""

import io
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from lxml import etree

from hvd_ci.results.junit import CELL, DIGEST, MERGED, ORIGIN
from hvd_ci.results.model import CaseId, Counts, Outcome, Problem, Report, Run
from hvd_ci.support.text import printable

_TAGS = {Outcome.SKIPPED: "skipped", Outcome.FAILED: "failure", Outcome.ERROR: "error"}
_printable = lru_cache(maxsize=4096)(printable)
_time = lru_cache(maxsize=4096)("{:.3f}".format)


def to_junit(report: Report) -> bytes:
    # A failed build has no test case, and would look green to a tool that reads only this file.
    problems = [_as_run(problem) for problem in report.problems]
    outcomes = [run.outcome for cell in report.cells for unit in cell.units for run in unit.runs]
    totals = _totals(Counts.of([*outcomes, *(run.outcome for run in problems)]))
    output = io.BytesIO()
    with etree.xmlfile(output, encoding="utf-8") as file:
        file.write_declaration()
        with file.element("testsuites", {"name": MERGED, **totals}):
            file.write("\n")
            for cell in report.cells:
                for unit in cell.units:
                    for source in unit.sources:
                        rank = "" if source.rank is None else f"rank {source.rank}"
                        name = " ".join(filter(None, (cell.name, unit.title, rank)))
                        known = {DIGEST: source.digest, CELL: cell.name}
                        _write_suite(file, name, source.runs, known)
            if problems:
                _write_suite(file, "hvd-ci", problems, {})
    return output.getvalue()


def _as_run(problem: Problem) -> Run:
    advice = (problem.cause, problem.remedy, problem.reproduce)
    return Run(
        CaseId(problem.cell or "hvd-ci", problem.subject),
        Outcome.SKIPPED if problem.allowed else Outcome.ERROR,
        message=problem.message,
        detail="\n".join(filter(None, advice)),
    )


def _totals(counts: Counts) -> dict[str, str]:
    numbers = (counts.total, counts.failed, counts.errors, counts.skipped)
    return dict(zip(("tests", "failures", "errors", "skipped"), map(str, numbers), strict=True))


def _write_suite(file: Any, name: str, runs: Collection[Run], known: dict[str, str]) -> None:
    """A case at a time: the tree of a suite takes ten times the room of its text."""
    totals = _totals(Counts.of(run.outcome for run in runs))
    seconds = f"{sum(run.seconds for run in runs):.3f}"
    properties = etree.Element("properties")
    for key, value in known.items():
        etree.SubElement(properties, "property", name=key, value=_printable(value))
    with file.element("testsuite", {"name": printable(name), **totals, "time": seconds}):
        file.write("\n", properties, pretty_print=True)
        # Filling in one element again is quicker than making a new one.
        plain = etree.Element("testcase")
        plain.tail = "\n"
        for run in runs:
            if run.outcome is Outcome.PASSED and not any(run[3:]):
                file.write(_named(plain, run))
            else:
                file.write(_case(run), pretty_print=True)
    file.write("\n")


def _named(case: etree._Element, run: Run) -> etree._Element:
    case.set("classname", _printable(run.test.classname))
    case.set("name", _printable(run.test.name))
    case.set("time", _time(run.seconds))
    return case


def _case(run: Run) -> etree._Element:
    case = _named(etree.Element("testcase"), run)
    if run.file:
        case.set("file", _printable(run.file))
    if run.origin:
        case.set(ORIGIN, _printable(run.origin))
    if run.line:
        case.set("line", str(run.line))
    if tag := "flakyFailure" if run.flaky else _TAGS.get(run.outcome):
        child = etree.SubElement(case, tag, message=_printable(run.message))
        child.text = printable(run.detail) if run.detail else None
    return case
