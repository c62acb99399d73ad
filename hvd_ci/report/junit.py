"""One JUnit file of every run that counts, for other tools."""

from hvd_ci.report.overview import advice_lines
from hvd_ci.results.junit import CELL, DIGEST, MERGED
from hvd_ci.results.junit_writer import JUnitSuite, junit_of
from hvd_ci.results.model import CaseId, Outcome, Problem, Report, Run
from hvd_ci.support.text import printable


def to_junit(report: Report) -> bytes:
    suites = []
    for cell in report.cells:
        for unit in cell.units:
            for source in unit.sources:
                rank = "" if source.rank is None else f"rank {source.rank}"
                name = " ".join(filter(None, (cell.name, unit.title, rank)))
                properties = {DIGEST: source.digest, CELL: cell.name}
                if unit.reused:
                    properties["hvd-ci.reused"] = unit.reused
                suites.append(JUnitSuite(name, source.runs, properties))
    # A failed build has no test case, and would look green to a tool that reads only this file.
    if report.problems:
        suites.append(JUnitSuite("hvd-ci", [_as_run(problem) for problem in report.problems]))
    return junit_of(MERGED, suites, printable)


def _as_run(problem: Problem) -> Run:
    return Run(
        CaseId(problem.cell or "hvd-ci", problem.subject),
        Outcome.SKIPPED if problem.allowed else Outcome.ERROR,
        message=problem.message,
        detail="\n".join(advice_lines(problem)),
    )
