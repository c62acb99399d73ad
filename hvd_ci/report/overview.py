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
    Unit,
)
from hvd_ci.results.names import label_cells
from hvd_ci.support.text import plural

State = Literal["passed", "partial", "failed", "allowed", "not-run"]


def state_from(
    tests: Counts, problems: Sequence[Problem], allow_failure: bool, skips_fail: bool
) -> State:
    bad = tests.bad or skips_fail
    if bad or any(problem.kind != "not-run" or not problem.allowed for problem in problems):
        blocking = (bad and not allow_failure) or any(not p.allowed for p in problems)
        return "failed" if blocking else "allowed"
    if not tests.passed:
        return "not-run"
    return "partial" if problems else "passed"


def state_of(report: Report, cell: CellResult) -> State:
    problems = report.problems_by_cell.get(cell.name, ())
    state = state_from(cell.tests, problems, cell.allow_failure, cell.name in report.failing_skips)
    return "partial" if state == "passed" and cell.gpu_unused else state


@dataclass(frozen=True)
class Row:
    cell: CellResult
    label: str
    state: State
    remarks: tuple[str, ...]
    pair: Pair | None


@dataclass(frozen=True)
class Group:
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
        self._notable = {axis for cell in report.cells for axis in cell.axes}
        lists = {
            "newly failed": changes.newly_failed,
            "newly skipped": changes.newly_skipped,
            "removed": changes.removed,
        }
        self.changes = {title: self._groups(found) for title, found in lists.items() if found}
        self.change_counts = {title: len(found) for title, found in lists.items()}
        self._changes_in = {
            title: Counter(cell for change in found for cell in change.cells)
            for title, found in lists.items()
        }
        rows = map(self._row, report.cells)
        self.rows = sorted(rows, key=lambda row: row.cell is not self.reference)
        self.problems = _alike(report.problems)
        # Each with the cells that have it.
        self.warnings: dict[str, list[str]] = {}
        for row in self.rows:
            for warning in row.cell.warnings:
                self.warnings.setdefault(warning, []).append(row.cell.name)

    @property
    def verdict(self) -> str:
        report = self.report
        if not report.ok:
            return "Failed"
        return "Passed" if report.tests.total > report.tests.skipped else "Nothing ran"

    @property
    def headline(self) -> str:
        """Why it failed, or what a pass leaves out."""
        report = self.report
        skips = "" if report.skips_fail else "{} newly skipped"
        not_run = sum(problem.allowed and problem.kind == "not-run" for problem in report.problems)
        allowed = sum(item.allowed for item in report.failures) - not_run
        allowed += sum(problem.allowed for problem in report.problems)
        asides = (
            (self.change_counts["newly skipped"], "test", skips),
            (self.change_counts["removed"], "test", "{} removed"),
            (len(report.flaky), "flaky test", "{}"),
            (allowed, "allowed failure", "{}"),
            (not_run, "unit", "{} not run (allowed)"),
            (sum(cell.gpu_unused for cell in report.cells), "GPU cell", "{} never on a GPU"),
            (len(report.reused), "unit", "{} reused"),
            (len(self.warnings), "warning", "{}"),
        )
        said = (text.format(plural(number, noun)) for number, noun, text in asides if number)
        return ", ".join(filter(None, (*report.reasons, *said)))

    def label(self, cell: str) -> str:
        return self.labels.get(cell, cell) if cell else ""

    def places(self, cells: Iterable[str], limit: int = 4) -> str:
        labels = [self.label(cell) for cell in cells if cell]
        more = f" and {len(labels) - limit:,} more" if len(labels) > limit else ""
        return " ".join(f"[{label}]" for label in labels[:limit]) + more

    def where(self, occurrence: Occurrence) -> str:
        unit, ranks = occurrence.unit, occurrence.ranks
        place = f"{self.places([unit.cell])} {unit.title}".strip()
        if not unit.record or unit.record.ranks == 1 or not ranks:
            return place
        if len(ranks) == unit.record.ranks:
            return f"{place}, all ranks"
        return f"{place}, rank{'s' * (len(ranks) > 1)} {', '.join(map(str, ranks))}"

    def when(self, unit: Unit) -> str:
        """Of a reused unit's pass, to the minute."""
        return f"{(unit.reused or '')[:16].replace('T', ' ')} UTC"

    def sentence(self, pattern: Pattern) -> str:
        if not pattern.tests:
            return f"The build fails {pattern.text}."
        if len(pattern.tests) == 1:
            return f"{pattern.tests[0]} fails {pattern.text}."
        return f"{len(pattern.tests):,} tests fail {pattern.text}."

    def problem_title(self, alike: Sequence[Problem]) -> str:
        first = alike[0]
        one = all(problem.subject == first.subject for problem in alike)
        subject = first.subject if one else plural(len(alike), "unit")
        return f"{subject} ({PROBLEM_WORDS[first.kind]}{', allowed' if first.allowed else ''})"

    def group_title(self, group: Group) -> str:
        places = self.places(group.cells)
        where = f" in {places}" if places else ""
        reason = f": {group.reason}" if group.reason else ""
        return f"{plural(len(group.tests), 'test')}{where}{reason}"

    def versions(self, cells: Iterable[str]) -> tuple[str, ...]:
        pairs = (self._pairs[cell] for cell in cells if cell in self._pairs)
        changed = dict.fromkeys(item for pair in pairs for item in pair.versions.items())
        ordered = sorted(changed, key=lambda item: item[0] not in self._notable)
        return tuple(f"{name} {old or 'none'} -> {new or 'none'}" for name, (old, new) in ordered)

    def _groups(self, changes: Sequence[Change]) -> list[Group]:
        tests: dict[tuple[str, tuple[str, ...]], list[CaseId]] = defaultdict(list)
        for change in changes:
            for reason in dict.fromkeys(change.cells.values()) or [""]:
                cells = tuple(cell for cell, why in change.cells.items() if why == reason)
                tests[reason, cells].append(change.test)
        groups = (
            Group(reason, cells, tuple(found), self.versions(cells))
            for (reason, cells), found in tests.items()
        )
        return sorted(groups, key=lambda group: -len(group.tests))

    def _row(self, cell: CellResult) -> Row:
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
                for title, counts in self._changes_in.items()
                if counts[cell.name]
            ),
            f"patches: {', '.join(cell.patches)}" if cell.patches else "",
        ]
        state = state_of(self.report, cell)
        said = tuple(filter(None, remarks))
        return Row(cell, self.labels[cell.name], state, said, self._pairs.get(cell.name))


def _alike(problems: Sequence[Problem]) -> list[list[Problem]]:
    """Units that were not run for one reason, and a dead job's cells, read better as one entry."""
    groups: dict[object, list[Problem]] = defaultdict(list)
    for index, problem in enumerate(problems):
        keys = {"not-run": problem.kind, "missing": problem.subject}
        groups[keys.get(problem.kind, index), problem.message, problem.allowed].append(problem)
    return list(groups.values())
