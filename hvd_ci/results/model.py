"""What was read, and the one report that every output is made from."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from hvd_ci.results.coverage import Coverage
from hvd_ci.results.records import CellRecord, Commit, FailedUnit, UnitRecord

Axes = Mapping[str, str | None]
PROBLEM_WORDS = {
    "build": "failed",
    "unit": "failed",
    "not-run": "not run",
    "unreadable": "unreadable",
    "missing": "missing",
    "empty": "failed",
    "coverage": "failed",
}


class Outcome(IntEnum):
    """Ordered so that a test's outcome is the greatest of its runs'."""

    SKIPPED = 0
    PASSED = 1
    FAILED = 2
    ERROR = 3

    @property
    def bad(self) -> bool:
        return self >= Outcome.FAILED


class CaseId(NamedTuple):
    """What makes a test distinct."""

    classname: str
    name: str

    def __str__(self) -> str:
        return "::".join(part for part in self if part)


class Run(NamedTuple):
    """One test case element."""

    test: CaseId
    outcome: Outcome
    seconds: float = 0
    message: str = ""
    detail: str = ""
    file: str = ""
    line: int | None = None
    # The producer itself retried it, and it then passed.
    flaky: bool = False
    # For a test with no class, the file or suite that tells it from others of its name.
    origin: str = ""


@dataclass(frozen=True)
class Counts:
    total: int
    passed: int
    skipped: int
    failed: int
    errors: int

    @classmethod
    def of(cls, outcomes: Iterable[Outcome]) -> Counts:
        seen = Counter(outcomes)
        order = (Outcome.PASSED, Outcome.SKIPPED, Outcome.FAILED, Outcome.ERROR)
        return cls(seen.total(), *(seen[outcome] for outcome in order))

    @property
    def bad(self) -> int:
        return self.failed + self.errors

    def __str__(self) -> str:
        parts = (
            (self.failed, "failed"),
            (self.errors, "error" if self.errors == 1 else "errors"),
            (self.passed, "passed"),
            (self.skipped, "skipped"),
        )
        return ", ".join(f"{number:,} {word}" for number, word in parts if number) or "no tests"


def outcomes_of(runs: Iterable[Run]) -> dict[CaseId, Outcome]:
    outcomes: dict[CaseId, Outcome] = {}
    for run in runs:
        if run.outcome >= outcomes.get(run.test, run.outcome):
            outcomes[run.test] = run.outcome
    return outcomes


@dataclass(frozen=True)
class Source:
    """The runs that count from one JUnit file."""

    path: Path
    digest: str
    runs: Collection[Run]
    rank: int | None = None


@dataclass(frozen=True)
class ReportedUnit:
    """A unit of the runner, or, with no record, one JUnit file of another producer."""

    cell: str
    suite: str
    title: str
    sources: tuple[Source, ...]
    record: UnitRecord | None = None
    log: Path | None = None
    # The failed run of each test that passed when it was retried.
    flaky: tuple[Run, ...] = ()

    @property
    def runs(self) -> Iterable[Run]:
        return (run for source in self.sources for run in source.runs)

    @property
    def reused(self) -> str | None:
        """Return when it ran, if that was in an earlier run."""
        return self.record.reused if self.record else None


@dataclass(frozen=True)
class Snapshot:
    """What a comparison needs of a cell. Tests that belong to no cell have the name ""."""

    name: str
    axes: Axes
    packages: Mapping[str, str]
    outcomes: Mapping[CaseId, Outcome]
    # The same for each suite under each launcher, where that is known.
    suites: Mapping[str, Mapping[CaseId, Outcome]] = field(default_factory=dict, kw_only=True)


@dataclass(frozen=True)
class CellResult(Snapshot):
    record: CellRecord | None
    units: tuple[ReportedUnit, ...]
    tests: Counts
    runs: Counts
    skip_reasons: Mapping[CaseId, str]

    @property
    def allow_failure(self) -> bool:
        return self.record is not None and self.record.allow_failure

    @property
    def patches(self) -> list[str]:
        return self.record.patches if self.record else []

    @property
    def warnings(self) -> list[str]:
        return self.record.warnings if self.record else []

    @property
    def gpu_unused(self) -> bool:
        return (
            self.record is not None
            and self.axes.get("device") in ("gpu", "mixed")
            and not any(unit.record and unit.record.gpus for unit in self.units)
        )


@dataclass(frozen=True)
class Problem:
    """Something that went wrong outside any one test."""

    kind: Literal["build", "unit", "not-run", "unreadable", "missing", "empty", "coverage"]
    subject: str
    message: str
    cell: str = ""
    suite: str = ""
    allowed: bool = False
    cause: str | None = None
    remedy: str | None = None
    reproduce: str = ""
    log: Path | None = None
    # FILE:LINE of its cell in the matrix.
    place: str | None = None

    def __str__(self) -> str:
        return f"{self.subject} ({PROBLEM_WORDS[self.kind]}): {self.message}"


@dataclass(frozen=True)
class Occurrence:
    """A test's failure in one unit."""

    unit: ReportedUnit
    run: Run
    ranks: tuple[int, ...] = ()
    allowed: bool = False
    cause: str | None = None
    remedy: str | None = None
    reproduce: str = ""
    # The last lines of a command, or of a session that failed outside its tests.
    output: tuple[str, ...] = ()
    # FILE:LINE of its cell in the matrix.
    place: str | None = None

    @property
    def file(self) -> str:
        """Return the file in which it failed, from the folder that `test` ran in."""
        record, file = self.unit.record, self.run.file
        if file and record and record.repository and record.started_in:
            return os.path.relpath(Path(record.repository, file), record.started_in)
        return file

    @property
    def location(self) -> str:
        return f"{self.file}:{self.run.line}" if self.run.file and self.run.line else self.file


@dataclass(frozen=True)
class Failure:
    test: CaseId
    # The occurrences that fail the run come first.
    occurrences: tuple[Occurrence, ...]

    @property
    def allowed(self) -> bool:
        return all(occurrence.allowed for occurrence in self.occurrences)

    @property
    def cells(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(occurrence.unit.cell for occurrence in self.occurrences))


@dataclass(frozen=True)
class Pattern:
    """Failures that line up with an axis. With no tests, it is the build that fails."""

    text: str
    tests: tuple[CaseId, ...]


@dataclass(frozen=True)
class Change:
    test: CaseId
    # Whether it also holds with all cells taken together.
    overall: bool
    # For a new skip, cell -> reason; otherwise cell -> "".
    cells: Mapping[str, str]


@dataclass(frozen=True)
class Pair:
    """A cell and the cell of the base that it is compared with."""

    cell: str
    base: str
    # Package or axis -> (before, now).
    versions: Mapping[str, tuple[str | None, str | None]]


@dataclass(frozen=True)
class Comparison:
    newly_failed: tuple[Change, ...] = ()
    newly_skipped: tuple[Change, ...] = ()
    removed: tuple[Change, ...] = ()
    fixed: tuple[Change, ...] = ()
    pairs: Mapping[str, Pair] = field(default_factory=dict)
    new_cells: tuple[str, ...] = ()
    gone_cells: tuple[str, ...] = ()


@dataclass(frozen=True)
class Report:
    cells: tuple[CellResult, ...]
    tests: Counts
    runs: Counts
    failures: tuple[Failure, ...]
    flaky: tuple[Failure, ...]
    problems: tuple[Problem, ...]
    patterns: tuple[Pattern, ...]
    comparison: Comparison | None
    notes: tuple[str, ...]
    # Why the verdict is a failure.
    reasons: tuple[str, ...]
    # Whether new skips are among those reasons.
    skips_fail: bool
    coverage: tuple[Coverage, ...]
    # By cell, the new skips that --fail-on-new-skips counts as failures.
    failing_skips: Mapping[str, Collection[CaseId]]
    # Whether the run was asked for all of its matrix.
    whole: bool
    # The `iso_time` at which the first of its runs started, and what they tested, if that is known.
    date: str | None
    commits: tuple[Commit, ...]
    # What had failed before a run of `--last-failed` that left it out.
    not_rerun: tuple[FailedUnit, ...]

    @property
    def ok(self) -> bool:
        return not self.reasons

    @cached_property
    def reused(self) -> list[ReportedUnit]:
        return [unit for cell in self.cells for unit in cell.units if unit.reused]

    @cached_property
    def problems_by_cell(self) -> Mapping[str, list[Problem]]:
        by_cell: dict[str, list[Problem]] = {}
        for problem in self.problems:
            by_cell.setdefault(problem.cell, []).append(problem)
        return by_cell
