"""What only the HTML page shows: the grid, the timeline, every test, and logs."""

import heapq
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hvd_ci.report.overview import Overview, Row, State, state_from
from hvd_ci.results.model import CaseId, Counts, Outcome, outcomes_of
from hvd_ci.support.text import duration, plural

MAX_ROWS = 5_000
MAX_LOGS = 200
LOG_BYTES = 16_000


@dataclass(frozen=True)
class Square:
    suite: str
    state: State
    # What it shows, the worst first.
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Bar:
    """Its edges are percentages of the whole run."""

    title: str
    state: str
    left: float
    width: float
    lane: int


@dataclass(frozen=True)
class Quiet:
    """A test, and the places where it passed or was skipped."""

    test: CaseId
    places: str
    cells: int
    reason: str


class Page:
    max_rows = MAX_ROWS

    def __init__(self, overview: Overview) -> None:
        self._report = report = overview.report
        suites = {unit.suite for cell in report.cells for unit in cell.units}
        self.suites = sorted(suites)
        # Filters compare numbers, so that no name has to be quoted for a script.
        self.suite_ids = {suite: number for number, suite in enumerate(self.suites)}
        self.cell_ids = {row.cell.name: number for number, row in enumerate(overview.rows)}
        self._places: dict[Outcome, dict[CaseId, tuple[tuple[str, str], ...]]] = {
            outcome: {} for outcome in Outcome
        }
        self.grid = [(row, self._squares(row)) for row in overview.rows]
        spans = [span for row in overview.rows for span in _spans(row)]
        self._start = min((start for start, *_ in spans), default=0)
        self.seconds = max((end for _, end, *_ in spans), default=0) - self._start
        self.timeline = [(row, bars) for row in overview.rows if (bars := self._bars(row))]
        logs = [problem.log for problem in report.problems]
        logs += [seen.unit.log for failure in report.failures for seen in failure.occurrences]
        shown = list(dict.fromkeys(filter(None, logs)))[:MAX_LOGS]
        self.log_ids = {log: number for number, log in enumerate(shown)}

    def place(self, cell: str, suite: str | None = None) -> str:
        """`CELL:SUITE`, with a star for every suite."""
        return f"{self.cell_ids.get(cell, '')}:{self.suite_ids.get(suite or '', '*')}"

    def places_of(self, tests: Iterable[CaseId], cells: Iterable[str]) -> str:
        wanted = set(cells)
        found = {
            at for test in tests for seen in self._places.values() for at in seen.get(test, ())
        }
        known = [self.place(cell, suite) for cell, suite in found if cell in wanted]
        return " ".join(sorted(known or map(self.place, wanted)))

    def tests(self, outcome: str) -> Collection[CaseId]:
        return self._places[Outcome[outcome.upper()]]

    def quiet(self, outcome: str) -> list[Quiet]:
        """The first of those tests, as many as the page lists."""
        reasons = {cell.name: cell.skip_reasons for cell in self._report.cells}
        places = self._places[Outcome[outcome.upper()]]
        shared = {
            at: (" ".join(self.place(*place) for place in at), len({cell for cell, _ in at}))
            for at in set(places.values())
        }
        return [
            Quiet(test, *shared[places[test]], reasons[places[test][0][0]].get(test, ""))
            for test in heapq.nsmallest(self.max_rows, places)
        ]

    def tail(self, log: Path) -> str:
        try:
            with log.open("rb") as file:
                skipped = file.seek(max(file.seek(0, os.SEEK_END) - LOG_BYTES, 0))
                text = file.read().decode(errors="replace")
        except OSError as error:
            return f"cannot be read: {error.strerror}"
        return "[the start is cut]\n" + text.split("\n", 1)[-1] if skipped else text

    def _squares(self, row: Row) -> list[Square | None]:
        squares: dict[str, Square] = {}
        all_problems = self._report.problems_by_cell.get(row.cell.name, ())
        for suite in {unit.suite for unit in row.cell.units}:
            units = (unit for unit in row.cell.units if unit.suite == suite)
            whole = all(unit.suite == suite for unit in row.cell.units)
            runs = (run for unit in units for run in unit.runs)
            outcomes = row.cell.outcomes if whole else outcomes_of(runs)
            # Tests that are in one place share this tuple.
            place = ((row.cell.name, suite),)
            for test, outcome in outcomes.items():
                self._places[outcome][test] = self._places[outcome].get(test, ()) + place
            tests = Counts.of(outcomes.values())
            problems = [problem for problem in all_problems if problem.suite == suite]
            kinds = {problem.kind for problem in problems}
            remark = "unit failed" if "unit" in kinds else "not run" if "not-run" in kinds else ""
            skips_fail = any(
                t in outcomes for t in self._report.failing_skips.get(row.cell.name, ())
            )
            state = state_from(tests, problems, row.cell.allow_failure, skips_fail)
            counted = str(tests).split(", ") if tests.total or not remark else []
            reused = sum(bool(unit.reused) for unit in row.cell.units if unit.suite == suite)
            counted += [f"{plural(reused, 'unit')} reused"] if reused else []
            squares[suite] = Square(suite, state, tuple(filter(None, (remark, *counted))))
        return [squares.get(suite) for suite in self.suites]

    def _bars(self, row: Row) -> list[Bar]:
        bars = []
        lanes: list[float] = []
        for start, end, title, state in sorted(_spans(row)):
            lane = next((lane for lane, free in enumerate(lanes) if free <= start), len(lanes))
            lanes[lane : lane + 1] = [end]
            left, width = (100 * part / self.seconds for part in (start - self._start, end - start))
            bars.append(Bar(f"{title}: {duration(end - start)}", state, left, width, lane))
        return bars


def _spans(row: Row) -> Iterator[tuple[float, float, str, str]]:
    build = row.cell.record
    if build and 0 < build.started < build.finished:
        state = "failed" if build.status == "failed" else "build"
        yield build.started, build.finished, f"build ({build.status})", state
    for unit in row.cell.units:
        if (record := unit.record) and not unit.reused and 0 < record.started < record.finished:
            yield record.started, record.finished, unit.title, record.status
