"""Follow what one rank has done so far, from its journal."""

from dataclasses import dataclass, field
from typing import Any, Literal

from hvd_ci.guest.harness.protocol.job import Exchange
from hvd_ci.guest.harness.protocol.journal import Reader
from hvd_ci.guest.harness.protocol.masking import Mask
from hvd_ci.runner.launch.locations import frames_in, in_sources
from hvd_ci.runner.model import Frame


@dataclass(frozen=True)
class PhaseReport:
    """pytest's report of one phase of a test, or of a collector."""

    test: str
    when: Literal["collect", "setup", "call", "teardown"]
    outcome: Literal["passed", "failed", "skipped", "xfailed", "rerun"]
    message: str
    text: str
    subtest: bool
    # Set only for a collector.
    file: str
    frames: tuple[Frame, ...]


@dataclass(frozen=True)
class Collecting:
    file: str
    test: str


@dataclass
class TestRun:
    started: float
    ended: float | None = None
    reports: list[PhaseReport] = field(default_factory=list)

    @property
    def has_failed(self) -> bool:
        """Return whether it failed. A subtest counts only at the end, as the test goes on."""
        return any(
            report.outcome == "failed" and (self.ended is not None or not report.subtest)
            for report in self.reports
        )


class Rank:
    def __init__(self, exchange: Exchange, number: int, runs_pytest: bool, mask: Mask) -> None:
        self._mask = mask
        self.number = number
        self._reader = Reader(exchange.journal(number))
        self._runs_pytest = runs_pytest
        self.began: float | None = None
        self._sources: dict[str, str] = {}
        # The tests that failed last time, and that pytest no longer finds.
        self.gone: list[str] = []
        # Nor does it find any other.
        self.none_left = False
        self.collection: list[PhaseReport] = []
        self.collected: list[str] | None = None
        self.tests: dict[str, TestRun] = {}
        self.latest_test: str | None = None
        self._known: set[str] = set()
        self._in_protocol = False
        self.identities: dict[str, str] = {}
        # pytest's settings ask for xdist, so it ran nothing.
        self.parallel = False
        # Why it gave up a shortcut before any test.
        self.refusal = ""
        # These five are set only by a launch that does nothing but collect.
        self.collecting: Collecting | None = None
        self.tests_by_file: dict[str, list[str]] | None = None
        self.dropped: dict[str, list[str]] = {}
        self.conftests: list[str] | None = None
        self.imports: dict[str, list[str]] = {}
        # pytest-cov's settings.
        self.coverage: dict[str, Any] | None = None
        # It came to the end of its tests; its failed tests do not count in its exit code.
        self.left = self.withheld = False
        self._returned: int | None = None
        self.frozen: float | None = None
        self.exit_code: int | None = None
        self.exited: float | None = None
        # It was told to end, by the runner or the launcher.
        self.stopped = False

    def refresh(self) -> None:
        """Read the journal's new events."""
        for event in self._reader.read():
            kind, time = event.pop("event"), event.pop("time")
            match kind:
                case "begin":
                    self.began, self._sources = time, event["sources"]
                case "collecting":
                    self.collecting = Collecting(**event) if event["file"] else None
                case "listed":
                    self.tests_by_file, self.dropped = event["files"], event["dropped"]
                case "surveyed":
                    self.conftests, self.imports = event["conftests"], event["imports"]
                case "refused":
                    self.refusal = event["reason"]
                case "collected":
                    self.collected = event["tests"]
                    self._known = set(event["tests"])
                case "identified":
                    self.identities = event["tests"]
                case "gone":
                    self.gone, self.none_left = event["tests"], event["none_left"]
                case "parallel":
                    self.parallel = True
                case "coverage":
                    self.coverage = event["settings"]
                case "start":
                    self.latest_test = event["test"]
                    self.tests.setdefault(event["test"], TestRun(time)).ended = None
                    self._in_protocol = True
                case "report":
                    event |= {key: self._mask(event[key]) for key in ("message", "text")}
                    # A forked test that crashed has only the stack in its text.
                    frames = event["frames"] or frames_in(event["text"])
                    event["frames"] = in_sources(frames, self._sources)
                    self._add_report(PhaseReport(**event), time)
                case "end":
                    self.tests[event["test"]].ended = time
                    self._in_protocol = False
                case "left":
                    self.left = True
                case "withheld":
                    self.left = self.withheld = True
                case "done":
                    self._returned = event["code"]
                case "frozen":
                    self.frozen = time
                case "exit":
                    self.exit_code, self.stopped = event["code"], event["stopped"]
                    self.exited = time

    def frames_in(self, output: str) -> tuple[Frame, ...]:
        return in_sources(frames_in(output), self._sources)

    def _add_report(self, report: PhaseReport, time: float) -> None:
        if report.when == "collect":
            self.collection.append(report)
            return
        own = self._in_protocol and report.test not in self._known
        test = self.latest_test if own and self.latest_test else report.test
        run = self.tests.setdefault(test, TestRun(time))
        run.reports.append(report)
        if not self._in_protocol:  # A plugin runs the tests in a loop of its own.
            self.latest_test = test
            run.ended = time if report.when == "teardown" else run.ended

    @property
    def pytest_code(self) -> int | None:
        """Return pytest's exit code, also where a conftest ends the process after the tests."""
        ended_itself = self.left and not self.stopped and (self.exit_code or 0) < 128
        return self.exit_code if self._returned is None and ended_itself else self._returned

    @property
    def running_test(self) -> str | None:
        test = self.latest_test
        return test if test is not None and self.tests[test].ended is None else None

    @property
    def ended_well(self) -> bool:
        expected = self.pytest_code if self._runs_pytest else 0
        return expected is not None and self.exit_code == expected and not self.stopped

    @property
    def died(self) -> bool:
        return self.exit_code is not None and not self.ended_well and not self.stopped

    @property
    def fails_its_session(self) -> bool:
        """Return whether what it has recorded is a reason for pytest to exit with 1."""
        reports = (report for run in self.tests.values() for report in run.reports)
        failed = not self.withheld and any(report.outcome == "failed" for report in reports)
        return failed or self.failed_to_collect

    @property
    def failed_to_collect(self) -> bool:
        return any(report.outcome == "failed" for report in self.collection)
