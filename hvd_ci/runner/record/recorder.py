"""Take each event of a run to its record, its cell's counts and the progress display."""

import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from hvd_ci.build.result import BuildResult
from hvd_ci.guest.harness.protocol.ids import Ids
from hvd_ci.results.records import UnitRecord
from hvd_ci.runner.model import Status, UnitResult
from hvd_ci.runner.plan.run_plan import Expansion, RunPlan
from hvd_ci.runner.plan.selection import NoSuchUnit
from hvd_ci.runner.plan.timings import remember, remember_tests
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.record.writer import RecordWriter
from hvd_ci.support import progress


class Recorder:
    def __init__(self, plan: RunPlan, writer: RecordWriter) -> None:
        self._plan = plan
        self._writer = writer
        self._counts = ProgressCounts()
        # By the cell's name.
        self.builds: dict[str, BuildResult] = {}
        # The ids of the tests that ran, where `--test` names some.
        self._ran: list[str] = []

    def run_started(self) -> None:
        self._writer.write_plan()
        for cell in self._plan.selection.cells:
            progress.add(cell.name)

    def build_ended(self, build: BuildResult, warnings: Sequence[str]) -> None:
        self.builds[build.cell.name] = build
        self._writer.write_build(build, warnings)
        units = self._plan.units_of(build.cell.name)
        if build.status == "failed":  # The builder has shown the cell's end.
            for unit in units:
                self._writer.write_unit(unit, Status("not-run", "its cell was not built"))
        else:
            self._counts.expect(build.cell.name, len(units))

    def suite_collected(self, expansion: Expansion) -> None:
        self._writer.write_expansion(expansion)
        self._counts.expect(expansion.whole.cell.name, len(expansion.in_this_shard) - 1)

    def unit_refused(self, unit: Unit, status: Status) -> None:
        self._writer.write_unit(unit, status)
        text = f"{unit.title}: not run, as {status.reason}"
        progress.step(unit.cell.name, text, not status.allowed)
        self._counts.end(unit.cell.name, status.name, status.allowed)

    def unit_ended(self, unit: Unit, result: UnitResult) -> None:
        cell = unit.cell.name
        record = self._writer.write_unit(unit, _status_of(result), result)
        if self._plan.options.tests:
            self._ran += result.seconds
        progress.step(cell, f"{unit.title}: {_summary(record, result)}", record.status == "failed")
        if not result.cancelled:
            self._counts.end(cell, "reused" if record.reused else record.status, record.allowed)

    def require_named_tests(self) -> None:
        """Raise for a `--test` that names nothing, where the others' passes would hide that."""
        options, ran = self._plan.options, Ids(self._ran)
        saw_all = not (options.shard or options.keyword or options.units) and all(
            (record.status in ("passed", "skipped") or record.empty_in) and not record.reused
            for record in self._writer.units.values()
        )
        if saw_all and self._ran and (unknown := [t for t in options.tests if not ran.overlap(t)]):
            raise NoSuchUnit(
                f"--test {unknown[0]!r} matches nothing",
                "Give the id as pytest prints it, such as tests/test_a.py::test_b.",
            )

    def save_timings(self) -> None:
        """Keep how long units took, by which the next run orders and divides them."""
        if self._plan.options.picks_tests or self._plan.options.last_failed:
            return
        ran = {unit: r for unit, r in self._writer.units.items() if r.status != "not-run"}
        root = self._plan.matrix.root
        with suppress(OSError):
            remember(root, [(unit, r.finished - r.started) for unit, r in ran.items()])
            remember_tests(root, list(ran.values()))


class ProgressCounts:
    """Counts each cell's units for the display, and tells it when the last has ended."""

    def __init__(self) -> None:
        self._counting = threading.Lock()
        self._expected: Counter[str] = Counter()
        self._ended: dict[str, Counter[str]] = {}
        self._failing: set[str] = set()

    def expect(self, cell: str, more: int) -> None:
        with self._counting:
            self._expected[cell] += more
            self._show(cell, self._ended.setdefault(cell, Counter()))

    def end(self, cell: str, status: str, allowed: bool = False) -> None:
        with self._counting:
            if status in ("failed", "not-run") and not allowed:
                self._failing.add(cell)
            self._ended[cell][status] += 1
            self._show(cell, self._ended[cell])

    def _show(self, cell: str, ended: Counter[str]) -> None:
        failed = f", {ended['failed']} failed" if ended["failed"] else ""
        progress.count(cell, f"{ended.total()}/{self._expected[cell]} units{failed}")
        if ended.total() == self._expected[cell]:
            statuses = (f"{number} {status.replace('-', ' ')}" for status, number in ended.items())
            progress.finish(cell, cell in self._failing, ", ".join(statuses))


def _status_of(result: UnitResult) -> Status:
    if result.cancelled:
        return Status("not-run", "it was interrupted")
    if result.failed or result.reason:
        return Status("failed", result.reason, result.remedy or None)
    if result.empty:
        return Status("not-run", result.empty.value, allowed=True, empty=result.empty)
    return Status("skipped" if result.all_skipped else "passed")


def _summary(record: UnitRecord, result: UnitResult) -> str:
    seconds = f"{record.finished - record.started:.0f} s"
    if record.reused:
        return f"reused from {record.reused}"
    if record.status == "failed":
        why = record.reason or f"{result.failed} failed"
        return f"FAILED in {seconds}: {why}"
    if record.status == "skipped":
        return "every test was skipped"
    return record.reason or f"passed in {seconds}"
