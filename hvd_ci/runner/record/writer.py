"""The records of one run, written as soon as each thing is known."""

import hashlib
import threading
import time
from collections.abc import Sequence
from typing import Any

from hvd_ci.build.result import BuildResult
from hvd_ci.diagnosis.origin import Origin
from hvd_ci.engines.registration import registered
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.matrix.select import suites_for, why_idle
from hvd_ci.results import records
from hvd_ci.results.records import CellRecord, RunRecord, UnitRecord
from hvd_ci.runner.plan.options import RunOptions
from hvd_ci.runner.plan.selection import Selection
from hvd_ci.runner.plan.timings import key_of
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.record.reproduce import build_command, unit_command
from hvd_ci.runner.record.results_folder import ResultsFolder
from hvd_ci.support.capacity import usable_cores
from hvd_ci.support.files import write_atomically
from hvd_ci.support.text import printable


class Ledger:
    def __init__(
        self,
        matrix: Matrix,
        engine: str,
        options: RunOptions,
        selection: Selection,
        folder: ResultsFolder,
    ) -> None:
        self._matrix = matrix
        self._engine = engine
        self._isolates_network = engine in registered() and registered()[engine].isolates_network
        self._options = options
        self._selection = selection
        self._folder = folder
        self._cores = options.build.jobs or usable_cores()
        self._chosen, self._left_out = _suites_by_cell(matrix, selection)
        self._listing = threading.Lock()
        self._in_all_shards = [unit for unit in selection.in_all_shards if not unit.unlisted]
        self.units: dict[Unit, UnitRecord] = {}

    def open(self) -> None:
        """Whatever never ends still shows in the report."""
        self._write_run()
        for cell in self._selection.cells:
            self._write_cell(cell, status="failed", error="the run ended before this build did")
        for unit in self._selection.units:
            self._plan(unit)

    def write_build(self, build: BuildResult, warnings: Sequence[str]) -> None:
        cell, now = build.cell, time.time()
        for source, name in ((build.lock, records.LOCK_COPY), (build.log, records.BUILD_LOG)):
            if source and source.is_file():
                write_atomically(self._folder.cell(cell.name) / name, source.read_bytes())
        self._write_cell(
            cell,
            status=build.status,
            image=build.image,
            packages=dict(build.packages),
            compiled=list(build.compiled),
            warnings=list(warnings),
            error=build.error and build.error.message,
            remedy=(build.error and build.error.remedy) or None,
            cause=build.cause,
            started=now - build.seconds,
            finished=now,
        )

    def expand(self, whole: Unit, in_all_shards: Sequence[Unit], mine: Sequence[Unit]) -> None:
        """Put a suite's units, now that they are known, in the place of the one for all of it."""
        with self._listing:
            self._in_all_shards += in_all_shards
            self._write_run()
        del self.units[whole]
        for unit in mine:
            self._plan(unit)
        if all(unit.name != whole.name for unit in mine):
            self._folder.remove_unit(whole)

    def write_unit(self, unit: Unit, **fields: Any) -> UnitRecord:
        if fields.get("reason"):
            fields["reason"] = printable(fields["reason"])
        record = UnitRecord(
            cell=unit.cell.name,
            suite=unit.suite_label,
            launcher=unit.launcher,
            file=unit.file,
            test=unit.test,
            part=unit.part,
            ranks=unit.reporting_ranks,
            lines=dict(unit.suite.lines),
            narrowed=self._options.narrowed,
            one_session=_is_one_session(unit),
            cores=self._cores,
            offline=unit.suite.network == "none" and self._isolates_network,
            reproduce=unit_command(self._matrix, self._engine, unit, self._options),
            **fields,
        )
        self._save(unit, record)
        return record

    def fail_empty_suites(self) -> None:
        for unit, record in records.fail_empty_suites(self.units).items():
            self._save(unit, record)

    def _plan(self, unit: Unit) -> None:
        self.write_unit(unit, status="not-run", reason="the run ended before this unit did")

    def _save(self, unit: Unit, record: UnitRecord) -> None:
        self.units[unit] = record
        self._folder.write_unit(unit, record)

    def _write_cell(self, cell: Cell, **fields: Any) -> None:
        record = CellRecord(
            name=cell.name,
            axes=cell.axes,
            origin=Origin.of(self._matrix, cell),
            engine=self._engine,
            allow_failure=cell.allow_failure,
            patches=list(cell.all_patches),
            reproduce=build_command(self._matrix, self._engine, cell),
            **fields,
        )
        self._folder.write_cell(record)

    def _write_run(self) -> None:
        options, everything = self._options, self._selection.in_all_shards
        work = (sorted(map(key_of, everything)), options.keyword, options.units, options.tests)
        record = RunRecord(
            id=hashlib.sha256(ascii(work).encode()).hexdigest()[:12],
            idle_suites=dict(self._selection.idle_suites),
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
                suites=sorted({unit.suite.name for unit in everything}),
                units=units,
                allow_failure=all(unit.cell.allow_failure for unit in everything),
            )
            record = record.model_copy(update={"shard": shard})
        self._folder.write_run(record)


def _is_one_session(unit: Unit) -> bool:
    return bool(unit.suite.pytest) and "split" not in unit.suite.lines and not unit.unlisted


def _suites_by_cell(
    matrix: Matrix, selection: Selection
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Those that the run was asked for, and the others that have something to run."""
    asked = {(unit.cell.name, unit.suite.name) for unit in selection.in_all_shards}
    chosen: dict[str, list[str]] = {}
    left_out: dict[str, list[str]] = {}
    for cell in matrix.cells:
        for suite in suites_for(matrix, cell):
            if (cell.name, suite.name) in asked:
                chosen.setdefault(cell.name, []).append(suite.name)
            elif why_idle(suite, [cell]) is None:
                left_out.setdefault(cell.name, []).append(suite.name)
    return chosen, left_out
