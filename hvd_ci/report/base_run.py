"""The base in a results folder: its last run that was whole and passed the skip gate.

While the run in the folder is not that one, `records.KEPT_BASE` holds what a comparison needs.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hvd_ci.report import json_report
from hvd_ci.results import ownership, records
from hvd_ci.results.collect import collect
from hvd_ci.results.compare import pair_cells, scope_of, worst_of
from hvd_ci.results.model import Outcome, Report, Snapshot
from hvd_ci.results.verdict import cells_of
from hvd_ci.support.files import write_atomically
from hvd_ci.support.text import one_line


@dataclass(frozen=True)
class Base:
    cells: tuple[Snapshot, ...] = ()
    # False where only filtered runs stand in for one.
    whole: bool = False
    warnings: tuple[str, ...] = ()


def read_base(paths: Sequence[Path], alone: bool = False) -> Base:
    """Read a base from results folders, JUnit files and reports. `alone` is as for `collect`."""
    kept = [path for path in paths if ownership.is_own_file(path / records.KEPT_BASE)]
    saved = [path for path in paths if path.suffix.lower() == ".json" and path.is_file()]
    others = [path for path in paths if path not in (*saved, *kept)]
    saved += [path / records.KEPT_BASE for path in kept]
    collection = collect(others, finished=True, alone=alone)
    cells: dict[str, Snapshot] = {cell.name: cell for cell in cells_of(collection)}
    whole = not scope_of(collection).filtered
    if not collection.cells:
        # A folder of outputs alone: its report.json knows more than its junit.xml.
        saved += filter(ownership.is_own_file, (path / records.REPORT_JSON for path in others))
    for report in map(json_report.read_saved, saved):
        cells.update((cell.name, cell.snapshot()) for cell in report.cells)
        whole = whole and report.whole
    warnings = (one_line(f"in the base, {p.subject} {p.message}") for p in collection.problems)
    return Base(tuple(cells.values()), whole and bool(cells), tuple(warnings))


def next_base(report: Report, standing: Callable[[], Base], compared: Base | None) -> Base | None:
    """Return the base that a folder keeps beside this report, or None if the report is the base.

    `standing` reads the folder's present base, and `compared` is what the report was compared with.
    """
    if report.skips_fail:
        earlier = standing()
        return earlier if earlier.cells else compared
    problems = report.problems_by_cell
    incomplete = [cell for cell in report.cells if cell.tests.errors or cell.name in problems]
    if report.whole and not incomplete:
        return None
    earlier = standing()
    if not report.whole:
        if earlier.whole:
            return earlier
        # With no whole run yet, the gate would otherwise have nothing to go by.
        known = {old.name: old for old in earlier.cells}
        known |= {cell.name: _overlay(known.get(cell.name), cell) for cell in report.cells}
        return Base(tuple(known.values())) if earlier.cells else None
    # A suite that could not run has shown nothing, so a later skip is still new.
    partners = pair_cells(report.cells, earlier.cells or (compared or Base()).cells)
    cells: dict[str, Snapshot] = {cell.name: cell for cell in report.cells}
    for cell in incomplete:
        if cell.name in partners:
            cells[cell.name] = _fill_gaps(partners[cell.name], cell)
    if all(cells[cell.name].outcomes == cell.outcomes for cell in report.cells):
        return None
    return Base(tuple(cells.values()), whole=True)


def keep_base(folder: Path, base: Base | None) -> None:
    path = folder / records.KEPT_BASE
    if base and base.cells:
        cells = [{"name": cell.name, **json_report.snapshot_fields(cell)} for cell in base.cells]
        kept = {"version": json_report.FORMAT, "whole": base.whole, "cells": cells}
        write_atomically(path, json.dumps(kept))
    else:
        path.unlink(missing_ok=True)


def _fill_gaps(old: Snapshot, now: Snapshot) -> Snapshot:
    """Return `now`, with the old outcomes of the tests that had no chance to run."""
    if Outcome.ERROR in now.outcomes.values():  # Such as a file that could not be collected.
        return _overlay(old, now)
    ran = {name for name, tests in now.suites.items() if Outcome.PASSED in tests.values()}
    lost = {name: tests for name, tests in old.suites.items() if name not in ran}
    if not old.suites:
        return now if ran else _overlay(old, now)
    return _overlay(replace(old, outcomes=worst_of(lost.values()), suites=lost), now)


def _overlay(old: Snapshot | None, now: Snapshot) -> Snapshot:
    """Return `now`, with the old outcome of each test that it lacks."""
    if old is None:
        return now
    suites = {
        name: {**old.suites.get(name, {}), **now.suites.get(name, {})}
        for name in {**old.suites, **now.suites}
    }
    outcomes = {**old.outcomes, **now.outcomes, **worst_of(suites.values())}
    return Snapshot(now.name, now.axes, now.packages, outcomes, suites=suites)
