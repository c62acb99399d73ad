"""Build the records of a run, its cells and its units, and write them."""

import hashlib
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from hvd_ci.build.result import BuildResult
from hvd_ci.diagnosis.origin import Origin
from hvd_ci.matrix.model import Matrix
from hvd_ci.matrix.select import suites_for, why_idle
from hvd_ci.results import records
from hvd_ci.results.causes import find_cause
from hvd_ci.results.records import CellRecord, RunRecord, UnitRecord
from hvd_ci.runner.model import Empty, Status, UnitResult
from hvd_ci.runner.plan.run_plan import Expansion, RunPlan
from hvd_ci.runner.plan.selection import Selection
from hvd_ci.runner.plan.timings import key_of
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.record.junit import case_id
from hvd_ci.runner.record.rerun import RerunCommands
from hvd_ci.runner.record.results_folder import ResultsFolder
from hvd_ci.support import git
from hvd_ci.support.errors import Failed
from hvd_ci.support.files import write_atomically
from hvd_ci.support.text import printable

_PLANNED = Status("not-run", "the run ended before this unit did")


class RecordWriter:
    def __init__(
        self,
        plan: RunPlan,
        folder: ResultsFolder,
        engine: str,
        isolates_network: bool,
        repository: Path,
    ) -> None:
        self._plan = plan
        self._folder = folder
        self._engine = engine
        self._isolates_network = isolates_network
        self._repository = repository
        self._started, self._commit = time.time(), _commit_of(repository)
        self._rerun = RerunCommands(plan.matrix, plan.options)
        self._chosen, self._left_out = _suites_by_cell(plan.matrix, plan.selection)
        self._expanding = threading.Lock()
        self._in_all_shards = [
            unit for unit in plan.selection.in_all_shards if not unit.uncollected
        ]
        self.units: dict[Unit, UnitRecord] = {}

    def write_plan(self) -> None:
        """Write every cell and unit as unfinished, so that one which never ends is reported."""
        self._write_run()
        unfinished = Failed("the run ended before this build did")
        for cell in self._plan.selection.cells:
            self._write_cell(BuildResult(cell, "failed", error=unfinished))
        for unit in self._plan.selection.units:
            self.write_unit(unit, _PLANNED)

    def write_build(self, build: BuildResult, warnings: Sequence[str]) -> None:
        for source, name in ((build.lock, records.LOCK_COPY), (build.log, records.BUILD_LOG)):
            if source and source.is_file():
                write_atomically(self._folder.cell(build.cell.name) / name, source.read_bytes())
        self._write_cell(build, warnings, finished=time.time())

    def write_expansion(self, expansion: Expansion) -> None:
        """Put a collected suite's units in the place of the one that stood for all of it."""
        whole, units = expansion.whole, expansion.in_this_shard
        with self._expanding:
            self._in_all_shards += expansion.in_all_shards
            self._write_run()
        del self.units[whole]
        for unit in units:
            self.write_unit(unit, _PLANNED)
        if all(unit.name != whole.name for unit in units):
            self._folder.remove_unit(whole)

    def write_unit(
        self, unit: Unit, status: Status, result: UnitResult | None = None
    ) -> UnitRecord:
        """Write a unit's record. One that was never launched has no `result`."""

        def junit_name(test: str) -> str:
            return str(case_id(test, unit.class_prefix))

        plan, failed, ran = self._plan, status.name == "failed", result is not None
        result = result or UnitResult()
        ids = result.ever_failed
        finding = find_cause(self._folder.log(unit)) if failed and not status.remedy else None
        not_run = {at: list(map(junit_name, tests)) for at, tests in result.not_run.items()}
        record = UnitRecord(
            cell=unit.cell.name,
            suite=unit.suite_label,
            launcher=unit.launcher,
            file=unit.file,
            test=unit.test,
            part=unit.part,
            ranks=unit.reporting_ranks,
            status=status.name,
            reason=status.reason and printable(status.reason),
            allowed=status.allowed,
            empty_in=plan.group_of(unit, result.none_left) if status.empty else None,
            none_called=status.empty is Empty.NONE_CALLED,
            narrowed=plan.options.narrowed or unit.cell.name in plan.selection.partial_suites,
            one_session=_is_one_session(unit),
            cores=result.cores,
            offline=unit.suite.network == "none" and self._isolates_network,
            test_ids={junit_name(test): test for test in ids},
            teardown_failed=result.teardown_failed,
            own_test=junit_name(unit.own_id) if failed else None,
            not_run=not_run if ran else None,
            gpus=list(result.gpus),
            lines=dict(unit.suite.lines),
            cause=finding.cause if finding else None,
            evidence=finding.line if finding else "",
            remedy=status.remedy,
            reproduce=self._rerun.of_unit(unit),
            reproduce_test=self._rerun.before_id(unit, ids) if ids else "",
            repository=printable(self._repository),
            started_in=printable(Path.cwd()),
            started=result.started,
            finished=result.finished,
            seconds=self._test_seconds(unit, result) if ran else None,
            reused=records.iso_time(result.finished) if result.reused else None,
        )
        self._save(unit, record)
        return record

    def fail_empty_suites(self) -> None:
        for unit, record in records.fail_empty_suites(self.units).items():
            self._save(unit, record)

    def _test_seconds(self, unit: Unit, result: UnitResult) -> dict[str, float] | None:
        collected = self._plan.collected(unit)
        if unit.suite.split != "time" or not collected:
            return None
        seconds = result.seconds
        return {printable(test): seconds[test] for test in collected.tests if test in seconds}

    def _save(self, unit: Unit, record: UnitRecord) -> None:
        self.units[unit] = record
        path = self._folder.unit(unit) / records.UNIT_FILE
        write_atomically(path, record.model_dump_json(indent=2))

    def _write_cell(
        self, build: BuildResult, warnings: Sequence[str] = (), finished: float = 0
    ) -> None:
        matrix, cell, error = self._plan.matrix, build.cell, build.error
        record = CellRecord(
            name=cell.name,
            axes=cell.axes,
            status=build.status,
            engine=self._engine,
            image=build.image,
            allow_failure=cell.allow_failure,
            packages=dict(build.packages),
            patches=list(cell.all_patches),
            compiled=list(build.compiled),
            warnings=list(warnings),
            origin=Origin.of(matrix, cell),
            error=error.message if error else None,
            cause=build.cause,
            remedy=error.remedy if error and error.remedy else None,
            reproduce=self._rerun.of_build(cell),
            started=finished - build.seconds,
            finished=finished,
        )
        path = self._folder.cell(cell.name) / records.CELL_FILE
        write_atomically(path, record.model_dump_json(indent=2))

    def _write_run(self) -> None:
        options, everything = self._plan.options, self._plan.selection.in_all_shards
        work = (sorted(map(key_of, everything)), options.keyword, options.units, options.tests)
        record = RunRecord(
            id=hashlib.sha256(ascii(work).encode()).hexdigest()[:12],
            started=self._started,
            commit=self._commit,
            earlier_failures=list(options.earlier_failures),
            picks_tests=options.narrowed,
            idle_suites=dict(self._plan.selection.idle_suites),
            chosen=self._chosen,
            left_out=self._left_out,
        )
        if options.shard:
            units: dict[str, list[str]] = {unit.cell.name: [] for unit in everything}
            for unit in self._in_all_shards:
                units[unit.cell.name].append(unit.title)
            shard = records.ShardRecord(
                index=options.shard.index,
                count=options.shard.count,
                suites=sorted({unit.suite.id for unit in everything}),
                units=units,
                allow_failure=all(unit.cell.allow_failure for unit in everything),
            )
            record = record.model_copy(update={"shard": shard})
        write_atomically(self._folder.path / record.file_name, record.model_dump_json(indent=2))


def _commit_of(repository: Path) -> records.Commit | None:
    if not (repository / ".git").exists():
        return None
    sha = git.ask(repository, "rev-parse", "--verify", "HEAD")
    changes = git.ask(repository, "--no-optional-locks", "status", "--porcelain", "-uno")
    return records.Commit(sha=sha, dirty=bool(changes)) if sha else None


def _is_one_session(unit: Unit) -> bool:
    return bool(unit.suite.pytest) and "split" not in unit.suite.lines and not unit.uncollected


def _suites_by_cell(
    matrix: Matrix, selection: Selection
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Return by cell the suites that were asked for, and the others that could run."""
    asked = {(unit.cell.name, unit.suite.id) for unit in selection.in_all_shards}
    chosen: dict[str, list[str]] = {}
    left_out: dict[str, list[str]] = {}
    for cell in matrix.cells:
        for suite in suites_for(matrix, cell):
            if (cell.name, suite.id) in asked:
                chosen.setdefault(cell.name, []).append(suite.id)
            elif why_idle(suite, [cell]) is None:
                left_out.setdefault(cell.name, []).append(suite.id)
    return chosen, left_out
