"""The values that launching, retrying, reusing and recording pass to each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from hvd_ci.results.model import Outcome
from hvd_ci.results.records import UnitStatus

# A file and a line, which is 0 where it is not known.
Frame = tuple[str, int]


@dataclass(frozen=True)
class Case:
    """One test's outcome on one rank, in one launch."""

    # A pytest id. A failure outside any test is filed under the unit's own id.
    test: str
    outcome: Outcome
    message: str = ""
    text: str = ""
    seconds: float = 0
    # pytest did not get to print it.
    unlogged: bool = False
    # A plugin ran it again, and it then passed. The message and text are those of its failure.
    flaky: bool = False
    # pytest blames the last test of a class, module or session for a shared fixture's teardown.
    in_teardown: bool = False
    # A skip that is an expected failure.
    xfailed: bool = False
    # A skip because pytest never called the test, as under --setup-only.
    never_called: bool = False
    # An error that only says that the test's turn never came.
    not_run: bool = False
    # Where it failed, from the innermost. `file` and `line` are the first that is the project's.
    frames: tuple[Frame, ...] = ()
    file: str = ""
    line: int | None = None

    @property
    def bad(self) -> bool:
        return self.outcome.bad


class Empty(Enum):
    """Why a unit ran no test."""

    NO_TESTS = "no test was collected"
    SKIPS_ITSELF = "it skips itself"
    NONE_CALLED = "pytest called none of its tests"


@dataclass(frozen=True)
class UnitResult:
    """How a unit ended, after all its launches."""

    # The number of tests whose failure stands.
    failed: int = 0
    # What failed outside any test, and what to do about it if that is known.
    reason: str | None = None
    remedy: str = ""
    empty: Empty | None = None
    # Under `--last-failed`, pytest had no test even before the failures were picked.
    none_left: bool = False
    all_skipped: bool = False
    cancelled: bool = False
    # Something failed, in a test or outside one, even if it then passed.
    had_failure: bool = False
    # The tests and collectors that failed at least once.
    ever_failed: tuple[str, ...] = ()
    teardown_failed: bool = False
    # By attempt, the tests whose turn never came in it.
    not_run: Mapping[int, list[str]] = field(default_factory=dict)
    # Each test's cases in the last launch that had it.
    by_rank: tuple[tuple[Case, ...], ...] = ()
    gpus: tuple[str, ...] = ()
    # Those of the place where it ran.
    cores: int = 0
    # Seconds since the epoch.
    started: float = 0
    finished: float = 0
    # It did not run: a stored pass stands for it, and gives it its times.
    reused: bool = False

    @property
    def passed_first_try(self) -> bool:
        return not (self.had_failure or self.failed or self.reason or self.cancelled)

    @property
    def seconds(self) -> dict[str, float]:
        """Return how long each test took on its slowest rank."""
        cases = sorted((case for cases in self.by_rank for case in cases), key=lambda c: c.seconds)
        return {case.test: round(case.seconds, 3) for case in cases}


@dataclass(frozen=True)
class Status:
    """What a unit's record says of how it ended, or of why it was not launched."""

    name: UnitStatus
    reason: str | None = None
    remedy: str | None = None
    # That it did not run is no failure.
    allowed: bool = False
    empty: Empty | None = None
