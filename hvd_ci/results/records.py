"""What `test` leaves in a results folder, beside the JUnit files.

    run-ID.json                                 a RunRecord
    cells/CELL/cell.json                        a CellRecord
    cells/CELL/lock.json, build.log
    cells/CELL/UNIT/unit.json                   a UnitRecord
    cells/CELL/UNIT/output.log
    cells/CELL/UNIT/attempt-N/rank-R.xml        N from 1, R from 0
    cells/CELL/coverage-SUITE/coverage.json     a CoverageRecord
    hvd-ci-base.json                            an earlier run, while it is still the base
    unfinished/                                 a later run, until it ends

Folders from several shards or CI jobs may be laid over or beside each other.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hvd_ci.diagnosis.origin import Origin

CELLS = "cells"
CELL_FILE = "cell.json"
UNIT_FILE = "unit.json"
UNIT_LOG = "output.log"
BUILD_LOG = "build.log"
LOCK_COPY = "lock.json"
COVERAGE_PREFIX = "coverage-"
# A shard puts its number in place of the star, so that shards can be copied into one folder.
COVERAGE_FILES = "coverage*.json"
UNFINISHED = "unfinished"
RUN_FILE = re.compile(r"run-[0-9a-f]{12}(?:-[0-9]+-of-[0-9]+)?\.json")
REPORT_JSON = "report.json"
REPORT_MARKDOWN = "report.md"
REPORT_HTML = "report.html"
REPORT_JUNIT = "junit.xml"
REPORTS = (REPORT_JSON, REPORT_MARKDOWN, REPORT_HTML, REPORT_JUNIT)
KEPT_BASE = "hvd-ci-base.json"
FOLDER_LOCK = ".lock"
GIT_IGNORE = ".gitignore"
_TOP_NAMES = (CELLS, UNFINISHED, *REPORTS, KEPT_BASE, FOLDER_LOCK, GIT_IGNORE)
_TOP_NAME = "|".join((*map(re.escape, _TOP_NAMES), RUN_FILE.pattern))
# Matches in full each name that hvd-ci writes at the top of a results folder, half written too.
OWN_NAMES = rf"(?:{_TOP_NAME}|\.(?:{_TOP_NAME})\.[0-9a-f]{{8}}\.partial)"

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
# Seconds since the epoch, up to the last day that a date can hold.
Moment = Annotated[float, Field(ge=0, lt=253_402_214_400)]
UnitStatus = Literal["passed", "skipped", "failed", "not-run"]
_Key = TypeVar("_Key")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    version: Literal[1] = 1


class CellRecord(Record):
    name: str
    axes: dict[str, str | None]
    status: Literal["built", "cached", "failed"]
    engine: str
    image: str | None = None
    allow_failure: bool = False
    packages: dict[str, str] = {}
    patches: list[str] = []
    compiled: list[str] = []
    # The warnings of its verification. They fail nothing.
    warnings: list[str] = []
    # Where the matrix gives it each thing. Earlier releases did not record that.
    origin: Origin | None = None
    error: str | None = None
    cause: str | None = None
    remedy: str | None = None
    reproduce: str = ""
    started: Moment = 0
    finished: Moment = 0


class Group(BaseModel, frozen=True):
    """Units of a cell, of which one must hold a test: a suite, or with -k the whole cell."""

    name: str
    # In all shards together.
    units: int


class Part(BaseModel, frozen=True):
    """One of the parts into which `split: time` has divided a file."""

    # From 1.
    index: int
    count: int
    # A digest of which tests each of them has.
    division: str


class UnitRecord(Record):
    cell: str
    suite: str
    # "gloo" or "mpi"; None for one plain process.
    launcher: str | None = None
    # The test file; empty for a command, or for all of a suite.
    file: str = ""
    # Under `split: test`, pytest's id.
    test: str = ""
    part: Part | None = None
    ranks: int = 1
    # Written as "not-run" when the unit is planned, so that one which never ends is not lost.
    status: UnitStatus
    # Why it failed as a whole (no report from a rank, no test collected), or was not run.
    reason: str | None = None
    # A unit that was not run fails the run unless this is set.
    allowed: bool = False
    # Set where the unit collected no test.
    empty_in: Group | None = None
    # It collected tests, and pytest called none of them.
    none_called: bool = False
    # Only some of the suite was asked for.
    narrowed: bool = False
    # It is all of a pytest suite whose `split` the matrix does not choose.
    one_session: bool = False
    # The cores that its run could use.
    cores: int = 0
    # It ran in a container with no network.
    offline: bool = False
    # pytest's id of each test or collector that failed, by its name in JUnit.
    test_ids: dict[str, str] = {}
    # pytest blames the last test for a shared fixture's teardown, which it may not even use.
    teardown_failed: bool = False
    # The name in JUnit under which it failed outside any test.
    own_test: str | None = None
    # By attempt, the names in JUnit of the tests whose turn never came. None until the unit ends.
    not_run: dict[int, list[str]] | None = None
    # The device ids that it held.
    gpus: list[str] = []
    # The line of the matrix that gives its suite each key.
    lines: dict[str, int] = {}
    cause: str | None = None
    # The line of its log that shows the cause.
    evidence: str = ""
    remedy: str | None = None
    reproduce: str = ""
    # The same for one test, but for `--test ID`.
    reproduce_test: str = ""
    # The folder that the files in its JUnit are relative to, and the one that `test` ran in.
    repository: str = ""
    started_in: str = ""
    started: float = 0
    finished: float = 0
    # Under `split: time`, how long each test took, by pytest's id.
    seconds: dict[str, Seconds] | None = None
    # It did not run: this is the `iso_time` of the pass that stands for it, and whose times it has.
    reused: str | None = None

    @property
    def title(self) -> str:
        return unit_title(self.suite, unit_place(self.file, self.test, self.part), self.launcher)

    @property
    def suite_title(self) -> str:
        return unit_title(self.suite, "", self.launcher)


class FailedUnit(BaseModel, frozen=True):
    """Something for `--last-failed` to run. A field that is empty narrows nothing."""

    cell: str
    # A unit's `suite_title`.
    suite: str = ""
    file: str = ""
    # As a unit's `test_ids`.
    tests: dict[str, str] = {}


class ShardRecord(BaseModel):
    index: int
    count: int
    suites: list[str]
    # By cell, the titles of the units that this shard knows of, its own and the others'.
    units: dict[str, list[str]]
    # Whether every cell of every shard may fail.
    allow_failure: bool


class Commit(BaseModel, frozen=True):
    """What the project's repository had checked out."""

    sha: str
    # A tracked file differed from it.
    dirty: bool


class RunRecord(Record):
    # The same for all shards of a run.
    id: str
    shard: ShardRecord | None = None
    started: Moment = 0
    commit: Commit | None = None
    # Under `--last-failed`, all that had failed, whether or not it was selected.
    earlier_failures: list[FailedUnit] = []
    # It had -k, --test or --unit.
    picks_tests: bool = False
    # What to say of each suite that applies to no cell.
    idle_suites: dict[str, str] = {}
    # By cell, the suites of the matrix that were asked for, and the others.
    chosen: dict[str, list[str]] = {}
    left_out: dict[str, list[str]] = {}

    @property
    def file_name(self) -> str:
        part = f"-{self.shard.index}-of-{self.shard.count}" if self.shard else ""
        return f"run-{self.id}{part}.json"


class FileCoverage(BaseModel):
    lines: int
    missing_lines: list[int]
    branches: int
    missed_branches: int
    # None where the cell's coverage.py only counts them.
    missing_branches: list[tuple[int, int]] | None = None


class CoverageRecord(Record):
    cell: str
    suite: str
    percent: float = 0
    required: float = 0
    precision: int = 0
    # False where only some of the suite was asked for.
    judged: bool = True
    # Why it could not be merged.
    error: str | None = None
    files: dict[str, FileCoverage] = {}


def fail_empty_suites(units: Mapping[_Key, UnitRecord]) -> dict[_Key, UnitRecord]:
    """Return the units that make up a whole group with no test, recorded as failed."""
    empty = {key: unit for key, unit in units.items() if unit.empty_in}
    seen = defaultdict(set)
    for unit in empty.values():
        seen[unit.cell, unit.empty_in].add(unit.title)
    # Where pytest calls no test at all, a file that is skipped anyway proves no more.
    uncalled = {
        (unit.cell, unit.suite, unit.launcher): unit.empty_in
        for unit in empty.values()
        if unit.none_called
    }
    for unit in units.values():
        group = uncalled.get((unit.cell, unit.suite, unit.launcher))
        if group and unit.status == "skipped":
            seen[unit.cell, group].add(unit.title)
    failed = {"status": "failed", "allowed": False, "reason": "the suite ran no test"}
    return {
        key: unit.model_copy(update=failed)
        for key, unit in empty.items()
        if unit.empty_in and len(seen[unit.cell, unit.empty_in]) >= unit.empty_in.units
    }


def unit_place(file: str, test: str, part: Part | None = None) -> str:
    """Return `file::test`. pytest's ids do not name a file that lies outside its root folder."""
    which = f" part {part.index}/{part.count}" if part else ""
    return file + "".join(test.partition("::")[1:]) + which


def iso_time(seconds: float) -> str:
    """Return a time in the form 2026-03-01T09:30:00Z."""
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def unit_title(suite: str, file: str, launcher: str | None) -> str:
    return " ".join(filter(None, (suite, file, launcher and f"({launcher})")))


def first_mistake(error: ValidationError) -> str:
    first = error.errors()[0]
    return "".join(f"{part}: " for part in first["loc"]) + first["msg"]
