"""`--last-failed`: narrow a run to what failed in the results folder's last one.

What is gone may only have been renamed, so what held it runs in its place: a test's file, a file's
suite, a suite's cell, and for a cell the cells that are new.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from hvd_ci.guest.harness.protocol.ids import to_rerun
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.results import ownership, records
from hvd_ci.results.collect import collect
from hvd_ci.results.last_failed import failed_units
from hvd_ci.results.model import Snapshot
from hvd_ci.results.records import FailedUnit
from hvd_ci.results.verdict import judge
from hvd_ci.runner.plan.collected import CollectedUnit
from hvd_ci.runner.plan.options import RunOptions
from hvd_ci.runner.plan.units import Unit, units_for
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput
from hvd_ci.support.text import first_few, one_line, plural


def with_last_failures(
    matrix: Matrix, cells: Sequence[Cell], options: RunOptions, gate: Sequence[Snapshot] | None
) -> RunOptions:
    """Return the options with the last run's failures, which include new skips since `gate`.

    With none to run, all that is selected runs, as in pytest: a run of nothing is never green.
    """
    if options.shard:
        raise BadInput(
            "--last-failed cannot be combined with --shard",
            "Leave out --shard: a shard's results folder holds only its own failures.",
        )
    if options.tests:
        raise BadInput("--last-failed cannot be combined with --test", "Narrow it with -k.")
    failed, why = _read(matrix, options, gate)
    asked = {
        (cell.name, unit.suite_title)
        for cell in (cells if failed else ())
        for unit in units_for(matrix, cell, options.suites)
    }
    chosen = [each for each in failed if (each.cell, each.suite) in asked]
    if chosen:
        tests, units = sum(len(it.tests) for it in chosen), sum(not it.tests for it in chosen)
        parts = [plural(n, noun) for n, noun in ((tests, "test"), (units, "whole unit")) if n]
        where = plural(len({each.cell for each in chosen}), "cell")
        progress.say(f"last failed: {' and '.join(parts)} in {where}")
    else:
        progress.say(f"last failed: {why}, so everything that is selected runs")
    return replace(options, last_failed=bool(chosen), earlier_failures=tuple(failed))


def _read(
    matrix: Matrix, options: RunOptions, gate: Sequence[Snapshot] | None
) -> tuple[list[FailedUnit], str]:
    """Return the failures in terms of today's matrix, and what to say if none is to run."""
    folders = (options.results / records.UNFINISHED, options.results)
    if not (folder := next(filter(ownership.own_cells, folders), None)):
        return [], f"{options.results} holds no earlier run"
    collection = collect([folder], alone=True)
    if collection.problems:
        progress.warn(one_line(collection.problems[0]))
        return list(_whole_cells(matrix, matrix.cells)), "the last run cannot be read"
    failed = failed_units(collection, judge(collection, gate, fail_on_new_skips=bool(gate)))
    if not failed:
        return [], "nothing failed in the last run"
    known = {cell.name for cell, _ in collection.cells}
    known.update(name for run in collection.runs for name in (*run.chosen, *run.left_out))
    return list(
        _in_matrix(matrix, failed, known)
    ), "no test of the selected cells and suites failed"


def _in_matrix(
    matrix: Matrix, failed: Iterable[FailedUnit], known: set[str]
) -> Iterator[FailedUnit]:
    """Yield the failures, with a stand-in for each cell or suite that is gone."""
    by_cell = defaultdict(list)
    for each in failed:
        by_cell[each.cell].append(each)
    if gone := sorted(by_cell.keys() - {cell.name for cell in matrix.cells}):
        new = [cell for cell in matrix.cells if cell.name not in known]
        instead = f"; in its place, {first_few([cell.name for cell in new], 3)}" if new else ""
        progress.warn(f"failed last time, and is no longer a cell: {first_few(gone, 3)}{instead}")
        yield from _whole_cells(matrix, new)
    for cell in (cell for cell in matrix.cells if cell.name in by_cell):
        suites = {unit.suite_title for unit in units_for(matrix, cell)}
        others = {each.suite for each in by_cell[cell.name]} - suites
        if gone := sorted(filter(None, others)):
            warn_of_gone(cell.name, gone, "all of the cell")
        yield from _whole_cells(matrix, [cell]) if others else by_cell[cell.name]


def _whole_cells(matrix: Matrix, cells: Iterable[Cell]) -> Iterator[FailedUnit]:
    for cell in cells:
        suites = dict.fromkeys(unit.suite_title for unit in units_for(matrix, cell))
        yield from (FailedUnit(cell=cell.name, suite=suite) for suite in suites or [""])


def warn_of_gone(
    where: str, gone: Sequence[str], instead: str = "its file, or else its whole suite,"
) -> None:
    names = first_few([one_line(name) for name in gone], 3)
    progress.warn(f"{where}: failed last time, and is gone: {names}; {instead} runs instead")


class LastFailed:
    """Narrows units to the failures that the options hold."""

    def __init__(self, options: RunOptions) -> None:
        self._failed: dict[tuple[str, str], list[FailedUnit]] = defaultdict(list)
        for each in options.earlier_failures:
            self._failed[each.cell, each.suite].append(each)

    def narrow(self, units: Iterable[Unit]) -> Iterator[Unit]:
        for unit in units:
            if failed := self._of(unit):
                # One session cannot tell which tests a file had when it ran as a unit.
                by_id = all(each.tests for each in failed)
                yield replace(unit, failed=_ids(failed) if by_id else ())

    def takes_whole(self, unit: Unit) -> bool:
        return any(not each.tests and each.file in ("", unit.file) for each in self._of(unit))

    def narrow_collected(
        self, whole: Unit, units: Mapping[Unit, CollectedUnit]
    ) -> dict[Unit, CollectedUnit]:
        """Return what is to run of a collected suite. What cannot be collected always is."""
        failed = self._of(whole)
        files = {each.file for each in failed if not each.tests}
        gone_files = sorted(files - {unit.file for unit in units} - {""})
        found = [test for each in units.values() for test in (*each.tests, *each.dropped)]
        found += [case.test for each in units.values() for _, case in each.cases]
        wanted, gone = to_rerun(_ids(failed), found)
        if gone or gone_files:
            warn_of_gone(f"{whole.cell.name}: {whole.title}", gone_files + gone)
        chosen = {}
        for unit, each in units.items():
            tests = list(filter(wanted.cover, each.tests))
            if gone_files or files & {"", unit.file} or (tests and tests == each.tests):
                chosen[replace(unit, failed=())] = each
            elif tests or any(case.bad or wanted.overlap(case.test) for _, case in each.cases):
                chosen[replace(unit, failed=tuple(tests))] = replace(each, tests=tests)
        return chosen or {replace(whole, uncollected=False): CollectedUnit()}

    def _of(self, unit: Unit) -> list[FailedUnit]:
        failed = self._failed.get((unit.cell.name, unit.suite_title), [])
        return [each for each in failed if not unit.builtin or each.file in ("", unit.file)]


def _ids(failed: Iterable[FailedUnit]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(test for each in failed for test in each.tests.values()))
