"""The report in the words and groups that the terminal, Markdown and HTML share."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from hvd_ci.results.model import (
    PROBLEM_WORDS,
    CaseId,
    CellResult,
    Change,
    Comparison,
    Counts,
    Occurrence,
    Pair,
    Pattern,
    Problem,
    Report,
    ReportedUnit,
)
from hvd_ci.results.names import label_cells
from hvd_ci.support.text import first_few, plural

State = Literal["passed", "partial", "failed", "allowed", "not-run"]
_VERDICTS = {"passed": "Passed", "failed": "Failed", "not-run": "Nothing ran"}


def advice_lines(item: Problem | Occurrence) -> list[str]:
    lines = (item.cause, item.remedy or cell_line(item), item.reproduce)
    return [line for line in lines if line]


def cell_line(item: Problem | Occurrence) -> str | None:
    """Return the cell's line in the matrix, for a failure that has no line of its own."""
    return None if isinstance(item, Occurrence) and item.location else item.place


def state_from(
    tests: Counts, problems: Sequence[Problem], allow_failure: bool, skips_fail: bool
) -> State:
    bad = tests.bad or skips_fail
    if (bad and not allow_failure) or any(not problem.allowed for problem in problems):
        return "failed"
    if bad or any(problem.kind != "not-run" for problem in problems):
        return "allowed"
    if not tests.passed:
        return "not-run"
    return "partial" if problems else "passed"


def state_of(report: Report, cell: CellResult) -> State:
    problems = report.problems_by_cell.get(cell.name, ())
    state = state_from(cell.tests, problems, cell.allow_failure, cell.name in report.failing_skips)
    return "partial" if state == "passed" and cell.gpu_unused else state


@dataclass(frozen=True)
class CellRow:
    cell: CellResult
    label: str
    state: State
    remarks: tuple[str, ...]
    pair: Pair | None


@dataclass(frozen=True)
class ChangeGroup:
    """Tests that changed for one reason in the same cells."""

    reason: str
    cells: tuple[str, ...]
    tests: tuple[CaseId, ...]
    versions: tuple[str, ...]


class Overview:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.reference, self.labels = label_cells(report.cells)
        changes = report.comparison or Comparison()
        self._pairs = changes.pairs
        self._axes = {axis for cell in report.cells for axis in cell.axes}
        by_title = {
            "newly failed": changes.newly_failed,
            "newly skipped": changes.newly_skipped,
            "removed": changes.removed,
            "fixed": changes.fixed,
        }
        self.changes = {title: self._groups(tests) for title, tests in by_title.items() if tests}
        self.change_counts = {title: len(tests) for title, tests in by_title.items()}
        self._changes_by_cell = {
            title: Counter(cell for change in tests for cell in change.cells)
            for title, tests in by_title.items()
        }
        rows = map(self._row, report.cells)
        self.rows = sorted(rows, key=lambda row: row.cell is not self.reference)
        self.problems = _group_alike(report.problems)
        # The cells that have each warning.
        self.warnings: dict[str, list[str]] = {}
        for row in self.rows:
            for warning in row.cell.warnings:
                self.warnings.setdefault(warning, []).append(row.cell.name)

    @property
    def state(self) -> State:
        if not self.report.ok:
            return "failed"
        return "passed" if self.report.tests.total > self.report.tests.skipped else "not-run"

    @property
    def verdict(self) -> str:
        return _VERDICTS[self.state]

    @property
    def headline(self) -> str:
        """The reasons for a failure, or what a pass leaves out."""
        report = self.report
        # Where new skips fail the run, they are among its reasons.
        new_skips = 0 if report.skips_fail else self.change_counts["newly skipped"]
        not_run = sum(problem.allowed and problem.kind == "not-run" for problem in report.problems)
        allowed = sum(item.allowed for item in report.failures) - not_run
        allowed += sum(problem.allowed for problem in report.problems)
        left_out = sum(len(each.tests) or 1 for each in report.not_rerun)
        asides = (
            (new_skips, "test", "{} newly skipped"),
            (self.change_counts["removed"], "test", "{} removed"),
            (self.change_counts["fixed"], "test", "{} fixed"),
            (left_out, "earlier failure", "{} not run again"),
            (len(report.flaky), "flaky test", "{}"),
            (allowed, "allowed failure", "{}"),
            (not_run, "unit", "{} not run (allowed)"),
            (sum(cell.gpu_unused for cell in report.cells), "GPU cell", "{} never on a GPU"),
            (len(report.reused), "unit", "{} reused"),
            (len(self.warnings), "warning", "{}"),
        )
        phrases = [text.format(plural(number, noun)) for number, noun, text in asides if number]
        return ", ".join([*report.reasons, *phrases])

    def places(self, cells: Iterable[str], limit: int = 4) -> str:
        return first_few([f"[{self.labels.get(cell, cell)}]" for cell in cells if cell], limit, " ")

    def where(self, occurrence: Occurrence) -> str:
        unit, ranks = occurrence.unit, occurrence.ranks
        place = f"{self.places([unit.cell])} {unit.title}".strip()
        if not unit.record or unit.record.ranks == 1 or not ranks:
            return place
        if len(ranks) == unit.record.ranks:
            return f"{place}, all ranks"
        return f"{place}, rank{'s' * (len(ranks) > 1)} {', '.join(map(str, ranks))}"

    def when(self, unit: ReportedUnit) -> str:
        """Return the time of a reused unit's pass."""
        return _to_the_minute(unit.reused or "")

    @property
    def date(self) -> str:
        return _to_the_minute(self.report.date) if self.report.date else ""

    def sentence(self, pattern: Pattern) -> str:
        if not pattern.tests:
            return f"The build fails {pattern.text}."
        if len(pattern.tests) == 1:
            return f"{pattern.tests[0]} fails {pattern.text}."
        return f"{len(pattern.tests):,} tests fail {pattern.text}."

    def problem_title(self, alike: Sequence[Problem]) -> str:
        first = alike[0]
        same_subject = all(problem.subject == first.subject for problem in alike)
        subject = first.subject if same_subject else plural(len(alike), "unit")
        return f"{subject} ({PROBLEM_WORDS[first.kind]}{', allowed' if first.allowed else ''})"

    def group_title(self, group: ChangeGroup) -> str:
        places = self.places(group.cells)
        where = f" in {places}" if places else ""
        reason = f": {group.reason}" if group.reason else ""
        return f"{plural(len(group.tests), 'test')}{where}{reason}"

    def versions(self, cells: Iterable[str]) -> tuple[str, ...]:
        """Return the changes of version in `cells` since the base, those of axes first."""
        pairs = (self._pairs[cell] for cell in cells if cell in self._pairs)
        changed = dict.fromkeys(item for pair in pairs for item in pair.versions.items())
        ordered = sorted(changed, key=lambda item: item[0] not in self._axes)
        return tuple(f"{name} {old or 'none'} -> {new or 'none'}" for name, (old, new) in ordered)

    def _groups(self, changes: Sequence[Change]) -> list[ChangeGroup]:
        tests: dict[tuple[str, tuple[str, ...]], list[CaseId]] = defaultdict(list)
        for change in changes:
            for reason in dict.fromkeys(change.cells.values()) or [""]:
                cells = tuple(cell for cell, why in change.cells.items() if why == reason)
                tests[reason, cells].append(change.test)
        groups = (
            ChangeGroup(reason, cells, tuple(members), self.versions(cells))
            for (reason, cells), members in tests.items()
        )
        return sorted(groups, key=lambda group: -len(group.tests))

    def _row(self, cell: CellResult) -> CellRow:
        kinds = Counter(p.kind for p in self.report.problems_by_cell.get(cell.name, ()))
        skipped = sum(bool(u.record and u.record.status == "skipped") for u in cell.units)
        reused = sum(bool(unit.reused) for unit in cell.units)
        remarks = [
            "build failed" if kinds["build"] else "",
            "every test was skipped" if kinds["empty"] else "",
            "no suite ran" if not cell.units and not kinds else "",
            f"{plural(kinds['unit'], 'unit')} failed" if kinds["unit"] else "",
            f"{plural(kinds['not-run'], 'unit')} not run" if kinds["not-run"] else "",
            f"{plural(skipped, 'unit')} all skipped" if skipped else "",
            f"{reused:,} of {plural(len(cell.units), 'unit')} reused" if reused else "",
            *(
                f"coverage of {each.suite} {each.shown}{'' if each.judged else ', not judged'}"
                for each in self.report.coverage
                if each.cell == cell.name and each.error is None
            ),
            "results are incomplete" if kinds["missing"] or kinds["unreadable"] else "",
            "nothing ran on a GPU" if cell.gpu_unused else "",
            plural(len(cell.warnings), "warning") if cell.warnings else "",
            *(
                f"{counts[cell.name]:,} {title}"
                for title, counts in self._changes_by_cell.items()
                if counts[cell.name]
            ),
            f"patches: {', '.join(cell.patches)}" if cell.patches else "",
        ]
        state = state_of(self.report, cell)
        pair = self._pairs.get(cell.name)
        return CellRow(cell, self.labels[cell.name], state, tuple(filter(None, remarks)), pair)


def _to_the_minute(iso_time: str) -> str:
    return f"{iso_time[:16].replace('T', ' ')} UTC"


def _group_alike(problems: Sequence[Problem]) -> list[list[Problem]]:
    """Group the units that were not run for one reason, and the cells of one dead job."""
    groups: dict[object, list[Problem]] = defaultdict(list)
    for index, problem in enumerate(problems):
        keys = {"not-run": problem.kind, "missing": problem.subject}
        groups[keys.get(problem.kind, index), problem.message, problem.allowed].append(problem)
    return list(groups.values())
