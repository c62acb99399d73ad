"""What only the HTML page shows: the grid, the timeline, every test, and logs."""

import heapq
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hvd_ci.report.overview import CellRow, Overview, State, state_from
from hvd_ci.results.causes import origin_of
from hvd_ci.results.model import CaseId, CellResult, Counts, Outcome, outcomes_of
from hvd_ci.results.names import describe
from hvd_ci.support.text import duration, plural

MAX_LOGS = 200
LOG_BYTES = 16_000


@dataclass(frozen=True)
class Square:
    """One suite of one cell in the grid."""

    suite: str
    state: State
    # The worst comes first.
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Bar:
    """A build or unit on the timeline. Its edges are percentages of the whole run."""

    title: str
    state: str
    left: float
    width: float
    lane: int


@dataclass(frozen=True)
class ListedTest:
    """A test that passed or was skipped, and the places where it did."""

    test: CaseId
    places: str
    cells: int
    reason: str


class HtmlPage:
    max_rows = 5_000

    def __init__(self, overview: Overview) -> None:
        self._report = report = overview.report
        self.suites = sorted({unit.suite for cell in report.cells for unit in cell.units})
        # Filters compare numbers, so that no name has to be quoted for a script.
        self.suite_ids = {suite: number for number, suite in enumerate(self.suites)}
        self.cell_ids = {row.cell.name: number for number, row in enumerate(overview.rows)}
        self._places: dict[Outcome, dict[CaseId, tuple[tuple[str, str], ...]]] = {
            outcome: {} for outcome in Outcome
        }
        self.grid = [
            (row, [self._square(row.cell, suite) for suite in self.suites]) for row in overview.rows
        ]
        spans = [span for row in overview.rows for span in _spans(row)]
        self._start = min((start for start, *_ in spans), default=0)
        self.seconds = max((end for _, end, *_ in spans), default=0) - self._start
        self.timeline = [(row, bars) for row in overview.rows if (bars := self._bars(row))]
        logs = [problem.log for problem in report.problems]
        logs += [seen.unit.log for failure in report.failures for seen in failure.occurrences]
        shown = list(dict.fromkeys(filter(None, logs)))[:MAX_LOGS]
        self.log_ids = {log: number for number, log in enumerate(shown)}

    def place(self, cell: str, suite: str | None = None) -> str:
        """Return `CELL:SUITE` in numbers, as the filters read it. A star means every suite."""
        return f"{self.cell_ids.get(cell, '')}:{self.suite_ids.get(suite or '', '*')}"

    def places_of(self, tests: Iterable[CaseId], cells: Iterable[str]) -> str:
        wanted = set(cells)
        places: set[tuple[str, str]] = set()
        for test in tests:
            places.update(*(by_test.get(test, ()) for by_test in self._places.values()))
        known = [self.place(cell, suite) for cell, suite in places if cell in wanted]
        return " ".join(sorted(known or map(self.place, wanted)))

    def tests(self, outcome: str) -> Collection[CaseId]:
        return self._places[Outcome[outcome.upper()]]

    def quiet(self, outcome: str) -> list[ListedTest]:
        """Return the first tests with this outcome, as many as the page lists."""
        reasons = {cell.name: cell.skip_reasons for cell in self._report.cells}
        places = self._places[Outcome[outcome.upper()]]
        # Most tests have the same places, so each set is spelt out once.
        texts = {at: " ".join(self.place(*place) for place in at) for at in set(places.values())}
        listed = []
        for test in heapq.nsmallest(self.max_rows, places):
            cells = [cell for cell, _ in places[test]]
            reason = reasons[cells[0]].get(test, "")
            listed.append(ListedTest(test, texts[places[test]], len(set(cells)), reason))
        return listed

    def versions(self, cell: CellResult) -> list[str]:
        """Return Python and the cell's axes that are packages, as they were installed."""
        axes = {axis: value for axis, value in cell.axes.items() if value}
        kinds = origin_of(cell.record).packages
        installed = {
            axis: cell.packages.get(kinds[axis].distribution if axis in kinds else axis, value)
            for axis, value in axes.items()
            if axis in kinds or axis in ("python", "horovod", "cuda")
        }
        return [describe(axis, value) for axis, value in installed.items()]

    def tail(self, log: Path) -> str:
        try:
            with log.open("rb") as file:
                skipped = file.seek(max(file.seek(0, os.SEEK_END) - LOG_BYTES, 0))
                text = file.read().decode(errors="replace")
        except OSError as error:
            return f"cannot be read: {error.strerror}"
        return "[the start is cut]\n" + text.split("\n", 1)[-1] if skipped else text

    def _square(self, cell: CellResult, suite: str) -> Square | None:
        """Sum up one suite of a cell, and note its tests' places."""
        units = [unit for unit in cell.units if unit.suite == suite]
        if not units:
            return None
        runs = (run for unit in units for run in unit.runs)
        outcomes = cell.outcomes if len(units) == len(cell.units) else outcomes_of(runs)
        # Tests that are in one place share this tuple.
        place = ((cell.name, suite),)
        for test, outcome in outcomes.items():
            self._places[outcome][test] = self._places[outcome].get(test, ()) + place
        tests = Counts.of(outcomes.values())
        problems = [p for p in self._report.problems_by_cell.get(cell.name, ()) if p.suite == suite]
        kinds = {problem.kind for problem in problems}
        lines = ["unit failed"] if "unit" in kinds else ["not run"] if "not-run" in kinds else []
        if tests.total or not lines:
            lines += str(tests).split(", ")
        if reused := sum(bool(unit.reused) for unit in units):
            lines.append(f"{plural(reused, 'unit')} reused")
        skips_fail = any(test in outcomes for test in self._report.failing_skips.get(cell.name, ()))
        state = state_from(tests, problems, cell.allow_failure, skips_fail)
        return Square(suite, state, tuple(lines))

    def _bars(self, row: CellRow) -> list[Bar]:
        bars = []
        lanes: list[float] = []
        for start, end, title, state in sorted(_spans(row)):
            lane = next((lane for lane, free in enumerate(lanes) if free <= start), len(lanes))
            lanes[lane : lane + 1] = [end]
            left, width = (100 * part / self.seconds for part in (start - self._start, end - start))
            bars.append(Bar(f"{title}: {duration(end - start)}", state, left, width, lane))
        return bars


def _spans(row: CellRow) -> Iterator[tuple[float, float, str, str]]:
    """Yield (start, end, title, state) for a cell's build and for each unit that ran."""
    build = row.cell.record
    if build and 0 < build.started < build.finished:
        state = "failed" if build.status == "failed" else "build"
        yield build.started, build.finished, f"build ({build.status})", state
    for unit in row.cell.units:
        if (record := unit.record) and not unit.reused and 0 < record.started < record.finished:
            yield record.started, record.finished, unit.title, record.status
