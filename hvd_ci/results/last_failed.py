"""Say what failed in a run, for `test --last-failed` to run again."""

from collections import defaultdict
from collections.abc import Iterator

from hvd_ci.results.collect import Collection
from hvd_ci.results.model import CellResult, Report, ReportedUnit
from hvd_ci.results.records import FailedUnit, UnitRecord


def failed_units(collection: Collection, report: Report) -> list[FailedUnit]:
    """Return what failed or was never reached, and the earlier failures that did not run again."""
    rerun = {(each.cell, each.suite) for run in collection.runs for each in run.earlier_failures}
    failed = list(report.not_rerun)
    for cell in report.cells:
        failed += _of_cell(cell, report, rerun)
    return failed


def not_rerun(collection: Collection) -> Iterator[FailedUnit]:
    """Yield the failures that a run of `--last-failed` started from, and did not get to."""
    units: dict[tuple[str, str], list[ReportedUnit]] = defaultdict(list)
    for unit in collection.units:
        if unit.record:
            units[unit.cell, unit.record.suite_title].append(unit)
    cells = {cell.name for cell, _ in collection.cells}
    for run in collection.runs:
        earlier = defaultdict(list)
        for each in run.earlier_failures:
            earlier[each.cell, each.suite].append(each)
        for (cell, suite), failures in earlier.items():
            ended = [unit for unit in units[cell, suite] if unit.record and _ended(unit.record)]
            all_ran = ended and len(ended) == len(units[cell, suite]) and not run.picks_tests
            if all_ran or (not suite and cell in cells):
                continue
            seen = {str(case.test) for unit in ended for case in unit.runs}
            for each in failures:
                tests = {name: test for name, test in each.tests.items() if name not in seen}
                if tests or not each.tests:
                    yield each.model_copy(update={"tests": tests})


def _ended(record: UnitRecord) -> bool:
    return record.status != "not-run" or record.empty_in is not None


def _of_cell(cell: CellResult, report: Report, rerun: set[tuple[str, str]]) -> Iterator[FailedUnit]:
    problems = report.problems_by_cell.get(cell.name, ())
    kinds = {problem.kind for problem in problems}
    if "empty" in kinds or ("build" in kinds and not cell.units):
        yield FailedUnit(cell=cell.name)
    # Only all of a suite can show that it has enough coverage, or any test.
    whole = {problem.suite for problem in problems if problem.kind == "coverage"}
    skips = report.failing_skips.get(cell.name, ())
    for unit in cell.units:
        if not (record := unit.record):
            continue
        place = FailedUnit(cell=cell.name, suite=record.suite_title, file=record.file)
        if record.suite in whole or (record.empty_in and record.status == "failed"):
            yield place.model_copy(update={"file": ""})
        elif not _ended(record):
            if not record.allowed and (place.cell, place.suite) not in rerun:
                yield place
        elif any(run.test in skips for run in unit.runs) or not (unit.sources or record.empty_in):
            yield place
        elif record.status == "failed":
            yield place.model_copy(update={"tests": _failed_tests(unit, record)})


def _failed_tests(unit: ReportedUnit, record: UnitRecord) -> dict[str, str]:
    """Return the ids of the tests that failed, or none if only the whole unit can show a fix."""
    names = dict.fromkeys(str(run.test) for run in unit.runs if run.outcome.bad)
    if record.reason or record.teardown_failed or names.keys() - record.test_ids.keys():
        return {}
    return {name: record.test_ids[name] for name in names}
