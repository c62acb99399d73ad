"""Build cells, run each one's units as soon as it is ready, and write the results folder."""

import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hvd_ci.build.cell_builder import CellBuilder
from hvd_ci.build.result import BuildResult
from hvd_ci.diagnosis.findings import diagnose
from hvd_ci.engines.protocol import CannotMount, ContainerEngine, Engine
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.results import records
from hvd_ci.results.records import UnitRecord
from hvd_ci.runner.execute import coverage
from hvd_ci.runner.execute.collect import Listing, list_units
from hvd_ci.runner.execute.launcher import UnitLauncher
from hvd_ci.runner.execute.retries import Attempts, Conclusion, WantsFiles
from hvd_ci.runner.execute.scheduler import Machine, Scheduler
from hvd_ci.runner.execute.suite_resources import Supplier, Supplies, Unsupplied
from hvd_ci.runner.gpu.architectures import Fit, fit_of
from hvd_ci.runner.gpu.devices import Gpu, find_gpus
from hvd_ci.runner.gpu.visibility import GpuSight
from hvd_ci.runner.launch.cases import own_id
from hvd_ci.runner.launch.hosts import NoContainers
from hvd_ci.runner.launch.junit import case_id
from hvd_ci.runner.launch.watch import Place
from hvd_ci.runner.plan import split_by_time
from hvd_ci.runner.plan.collected import Listed
from hvd_ci.runner.plan.options import RunOptions
from hvd_ci.runner.plan.selection import (
    NoSuchUnit,
    Selection,
    choose_listed,
    require_matches,
    select_units,
)
from hvd_ci.runner.plan.timings import remember, remember_tests
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.project.folders import ProjectFiles, project_files
from hvd_ci.runner.project.views import NoTurn, Views
from hvd_ci.runner.record.progress_counts import Tally
from hvd_ci.runner.record.results_folder import ResultsFolder
from hvd_ci.runner.record.writer import Ledger
from hvd_ci.runner.reuse.reuse import Earlier, Reuse
from hvd_ci.support import progress
from hvd_ci.support.capacity import available_memory
from hvd_ci.support.text import plural, printable
from hvd_ci.verify.recorded import warnings_of

__all__ = ["RunOptions", "RunResult", "run_tests"]


@dataclass(frozen=True)
class RunResult:
    """What was done. Only `results.verdict` says whether that is a pass."""

    builds: tuple[BuildResult, ...]
    units: tuple[UnitRecord, ...]


def run_tests(
    matrix: Matrix, cells: Sequence[Cell], engine: Engine, options: RunOptions
) -> RunResult:
    selection = select_units(matrix, cells, options)
    gpus = find_gpus() if any(unit.gpus for unit in selection.units) else ()
    suites = (unit.suite for unit in selection.units if unit.gpus <= len(gpus))
    files = project_files(matrix, selection.units, options.results)
    supplier = Supplier(matrix, suites, options.results, files, engine.can_mount(), options.to_ship)
    results = ResultsFolder(options.results)
    with closing(supplier), results.held(), results.renewed() as folder:
        try:
            return _Run(matrix, engine, options, selection, folder, gpus, supplier, files).execute()
        except NoSuchUnit:
            folder.discard()
            raise


class _Run:
    def __init__(
        self,
        matrix: Matrix,
        engine: Engine,
        options: RunOptions,
        selection: Selection,
        folder: ResultsFolder,
        gpus: Sequence[Gpu],
        supplier: Supplier,
        files: ProjectFiles,
    ) -> None:
        self._matrix = matrix
        self._engine = engine
        self._options = options
        self._selection = selection
        self._folder = folder
        self._ledger = Ledger(matrix, engine.name, options, selection, folder)
        self._reuse = Reuse(matrix, engine, options, folder, files, supplier)
        self._views = Views(matrix, files, engine.can_mount())
        self._gpus = gpus
        self._usable_gpus: dict[str, Sequence[Gpu]] = {}
        self._supplier = supplier
        self._sight = GpuSight()
        self._tally = Tally()
        self._cancelled = threading.Event()
        self._builds: dict[str, BuildResult] = {}
        self._listings: dict[Unit, Listing] = {}
        self._listed: dict[Unit, Listed] = {}
        self._groups: dict[Unit, records.Group] = {}

    def execute(self) -> RunResult:
        self._ledger.open()
        for cell in self._selection.cells:
            progress.add(cell.name)
        if self._selection.cells:
            self._build_and_test()
            self._require_named_units()
            self._merge_coverage()
        self._ledger.fail_empty_suites()
        return RunResult(tuple(self._builds.values()), tuple(self._ledger.units.values()))

    def _build_and_test(self) -> None:
        builder = CellBuilder(self._matrix, self._engine, self._options.build)
        machine = self._machine = Machine(builder.cores, available_memory(), self._gpus)
        self._scheduler = Scheduler(
            machine, self._selection.timings, self._work, self._cancelled, self._views
        )
        try:
            with closing(builder.build_all(self._selection.cells)) as builds:
                try:
                    for build in builds:
                        self._take_on(self._take_build(build))
                        if self._cancelled.is_set():
                            break
                except BaseException:
                    self._cancelled.set()  # Before the builder waits for its own work to stop.
                    raise
            self._scheduler.finish()
        finally:
            self._scheduler.cancel()
            self._views.close()
            self._remember_timings()

    def _take_build(self, build: BuildResult) -> list[Unit]:
        """Record a build, and give those of its units that can run here."""
        self._builds[build.cell.name] = build
        image = None if build.status == "failed" else build.image
        warnings = warnings_of(self._engine, image, build.cell) if image else []
        self._ledger.write_build(build, warnings)
        runnable = []
        units = [unit for unit in self._selection.units if unit.cell.name == build.cell.name]
        if build.status != "failed":
            self._tally.expect(build.cell.name, len(units))
        fit = Fit(tuple(self._gpus))
        if image and any(0 < unit.gpus <= len(self._gpus) for unit in units):
            fit = fit_of(self._matrix, build.cell, self._engine, image, self._gpus)
            self._scheduler.restrict(build.cell.name, fit.usable)
        for unit in units:
            if build.status == "failed":
                self._ledger.write_unit(unit, status="not-run", reason="its cell was not built")
            elif unit.suite.hosts > 1 and not isinstance(self._engine, ContainerEngine):
                reason = NoContainers(unit.suite.hosts).message
                self._lacks(unit, reason, "Use --engine docker or --engine podman")
            elif unit.gpus > len(self._gpus):
                has = len(self._gpus) or "none"
                reason = f"it needs {plural(unit.gpus, 'GPU')}, and this machine has {has}"
                self._lacks(unit, reason, "Run it on a machine with GPUs")
            elif unit.gpus > len(fit.usable):
                self._refuse_gpus(unit, fit)
            else:
                runnable.append(unit)
        self._usable_gpus[build.cell.name] = fit.usable
        return runnable

    def _take_on(self, units: Sequence[Unit]) -> None:
        """Schedule those that need a launch. The others wait for no core or GPU."""
        to_launch = []
        for unit in units:
            listed = self._listed.get(unit)
            if self._options.reuse:
                with suppress(Unsupplied):  # Its launch will say so.
                    self._make_key(unit, self._launcher(unit, ()).place)
            if listed and not listed.tests:  # The listing has shown all there is.
                self._attempt(self._launcher(unit, ()), time.time())
            elif not unit.unlisted and (earlier := self._reuse.earlier(unit, listed)):
                self._take_earlier(unit, earlier)
            elif (unit.unlisted or (unit.is_whole_session and not listed)) and (
                listing := self._reuse.earlier_listing(unit)
            ):
                self._take_listing(unit, listing)
            else:
                to_launch.append(unit)
        if any(unit.uses_project for unit in to_launch):
            runs = {unit.suite_run for unit in self._selection.units if unit.uses_project}
            self._views.prepare(several=len(runs) > 1)
        self._scheduler.add(to_launch)

    def _make_key(self, unit: Unit, place: Place) -> None:
        name, wheels = unit.cell.name, self._supplier.projects_for(unit, place).digest
        self._reuse.make_key(self._builds[name], unit, self._usable_gpus[name], wheels)

    def _lacks(self, unit: Unit, reason: str, advice: str) -> None:
        allowed = self._options.allow_not_run
        remedy = None if allowed else f"{advice}, or pass --allow-not-run."
        fields = {"reason": reason, "allowed": allowed, "remedy": remedy}
        self._ledger.write_unit(unit, status="not-run", **fields)
        progress.step(unit.cell.name, f"{unit.title}: not run, as {reason}", not allowed)
        self._tally.end(unit.cell.name, "not-run", allowed)

    def _refuse_gpus(self, unit: Unit, fit: Fit) -> None:
        """`--allow-not-run` excuses a machine with no GPUs, and this is a fault of the cell."""
        self._ledger.write_unit(unit, status="not-run", reason=fit.reason, remedy=fit.remedy)
        progress.step(unit.cell.name, f"{unit.title}: not run, as {fit.reason}", failed=True)
        self._tally.end(unit.cell.name, "not-run", False)

    def _launcher(self, unit: Unit, gpus: tuple[str, ...]) -> UnitLauncher:
        log = self._folder.unit(unit) / records.UNIT_LOG
        log.touch()
        place = Place(self._engine, str(self._builds[unit.cell.name].image), log, self._cancelled)
        return UnitLauncher(self._matrix, unit, place, gpus, self._options.keyword)

    def _work(self, unit: Unit, gpus: tuple[str, ...]) -> None:
        launcher, started = self._launcher(unit, gpus), time.time()
        try:
            supplies = self._supplier.supplies_for(unit, launcher.place)
            self._make_key(unit, launcher.place)
            mounts = (*self._views.mounts_for(unit, self._cancelled), *supplies.mounts)
            launcher = replace(launcher, supplies=replace(supplies, mounts=mounts))
            self._list_or_attempt(launcher, started)
        except (Unsupplied, CannotMount, NoTurn) as error:
            output = error.output if isinstance(error, Unsupplied) else ""
            launcher.log(f"{error.message}\n{output}")
            lacking = Conclusion(reason=error.message, cancelled=self._cancelled.is_set())
            self._conclude(launcher, lacking, started, error.remedy)

    def _list_or_attempt(self, launcher: UnitLauncher, started: float) -> None:
        unit, gpus = launcher.unit, launcher.gpus
        launcher.say("listing its tests" if unit.unlisted else "running")
        if blind := self._sight.problem(unit, launcher.place, gpus):
            self._conclude(
                launcher, Conclusion(reason=blind, cancelled=self._cancelled.is_set()), started
            )
            return
        if not unit.unlisted:
            with suppress(WantsFiles):
                self._attempt(launcher, started)
                return
            launcher.say("pytest's settings have xdist's -n, so it runs by file")
        listing = list_units(launcher)
        if not self._cancelled.is_set():
            self._reuse.note_listing(launcher, listing)
            self._take_listing(unit, listing)

    def _take_listing(self, whole: Unit, listing: Listing) -> None:
        self._listings[whole] = listing
        chosen, share = listing.units, self._selection.share
        if listing.complete:
            # A session that wants files was chosen whole, and for this shard alone.
            options = self._options if whole.unlisted else replace(self._options, units=())
            chosen = self._divided(whole, choose_listed(whole, chosen, options))
        share = share if whole.unlisted else None
        mine = share.of_listed(whole, list(chosen)) if share and listing.complete else list(chosen)
        self._listed.update(chosen)
        if not self._options.picks_tests:
            group = records.Group(name=whole.title, units=len(chosen))
            self._groups.update(dict.fromkeys(chosen, group))
        self._ledger.expand(whole, list(chosen) if listing.complete else [], mine)
        self._tally.expect(whole.cell.name, len(mine) - 1)
        self._take_on(mine)

    def _divided(self, whole: Unit, units: dict[Unit, Listed]) -> dict[Unit, Listed]:
        options, timings = self._options, self._selection.timings
        # A machine's own durations would have each shard divide a file in its own way.
        if options.picks_tests or (options.shard and not options.timings):
            return units
        if options.shard:
            lanes = split_by_time.LANES_A_SHARD * options.shard.count
        else:
            lanes = self._machine.lanes(whole, len(self._usable_gpus[whole.cell.name]))
        return split_by_time.divide(whole, units, timings, lanes)

    def _attempt(self, launcher: UnitLauncher, started: float) -> None:
        listed = self._listed.get(launcher.unit)
        conclusion = Attempts(launcher, listed, self._options.tests).run()
        if path := self._supplier.data_copies.written(launcher.supplies.mounts):
            conclusion = replace(
                conclusion, reason=f"it wrote into {path}, which is read-only data"
            )
        self._conclude(launcher, conclusion, started)

    def _conclude(
        self, launcher: UnitLauncher, conclusion: Conclusion, started: float, remedy: str = ""
    ) -> None:
        times = {"started": started, "finished": time.time()}
        record = self._record(launcher, conclusion, remedy, gpus=list(launcher.gpus), **times)
        self._reuse.note(launcher, self._listed.get(launcher.unit), conclusion, record)

    def _take_earlier(self, unit: Unit, earlier: Earlier) -> None:
        self._record(
            self._launcher(unit, ()),
            earlier.conclusion,
            gpus=earlier.gpus,
            started=earlier.started,
            finished=earlier.finished,
            reused=records.moment(earlier.finished),
        )

    def _record(
        self, launcher: UnitLauncher, conclusion: Conclusion, remedy: str = "", **fields: Any
    ) -> UnitRecord:
        unit = launcher.unit
        fields["test_ids"] = {
            str(case_id(test, unit.class_prefix)): test for test in conclusion.troubled
        }
        if unit.suite.split == "time" and (listed := self._listed.get(unit)):
            seconds = conclusion.seconds
            fields["seconds"] = {printable(t): seconds[t] for t in listed.tests if t in seconds}
        if conclusion.cancelled:
            fields |= {"status": "not-run", "reason": "it was interrupted"}
        elif conclusion.failures or conclusion.reason:
            fields |= {"status": "failed", "reason": conclusion.reason}
            fields["own_test"] = str(case_id(own_id(unit), unit.class_prefix))
            if remedy:
                fields["remedy"] = remedy
            elif findings := diagnose(launcher.place.log, of_a_suite=True):
                fields |= {"cause": findings[0].cause, "evidence": findings[0].line}
        elif conclusion.empty:
            fields["empty_in"] = self._groups.get(unit) or self._group_of(unit)
            fields |= {"status": "not-run", "reason": conclusion.empty, "allowed": True}
        else:
            fields["status"] = "skipped" if conclusion.all_skipped else "passed"
        record = self._ledger.write_unit(unit, **fields)
        launcher.say(_summary(record, conclusion), failed=record.status == "failed")
        if not conclusion.cancelled:
            status = "reused" if record.reused else record.status
            self._tally.end(unit.cell.name, status, record.allowed)
        return record

    def _group_of(self, unit: Unit) -> records.Group:
        name = "" if self._options.picks_tests else unit.suite_label
        members = sum(
            other.cell.name == unit.cell.name and name in ("", other.suite_label)
            for other in self._selection.in_all_shards
        )
        return records.Group(name=name, units=members)

    def _require_named_units(self) -> None:
        """Whether a `--unit` names anything is known only once every suite has been listed."""
        known = list(self._selection.in_all_shards)
        listings = [self._listings.get(unit) for unit in known if unit.unlisted]
        if all(listing and listing.complete for listing in listings):
            known += [unit for listing in listings if listing for unit in listing.units]
            require_matches(self._options.units, known)

    def _merge_coverage(self) -> None:
        for unit in self._selection.units:
            folder = coverage.folder_for(self._folder.cell(unit.cell.name), unit.suite)
            if folder.parts.exists():
                progress.step(unit.cell.name, f"{unit.suite.name}: merging coverage")
                image = str(self._builds[unit.cell.name].image)
                supplies = self._supplies_to_merge(unit, image, folder.path / records.UNIT_LOG)
                coverage.merge(
                    self._matrix, unit, self._engine, image, folder, self._options, supplies
                )

    def _supplies_to_merge(self, unit: Unit, image: str, log: Path) -> Supplies:
        """A suite that was reused whole has had none yet. The merge says if it misses them."""
        with suppress(Unsupplied):
            place = Place(self._engine, image, log, threading.Event())
            return self._supplier.supplies_for(unit, place)
        return Supplies()

    def _remember_timings(self) -> None:
        ran = self._ledger.units.items()
        measured = [(unit, r.finished - r.started) for unit, r in ran if r.status != "not-run"]
        if not self._options.picks_tests:
            with suppress(OSError):  # They only order the next run.
                remember(self._matrix.root, measured)
                remember_tests(self._matrix.root, [r for _, r in ran if r.status != "not-run"])


def _summary(record: UnitRecord, conclusion: Conclusion) -> str:
    seconds = f"{record.finished - record.started:.0f} s"
    if record.reused:
        return f"reused from {record.reused}"
    if record.status == "failed":
        return f"FAILED in {seconds}: {record.reason or f'{len(conclusion.failures)} failed'}"
    if record.status == "skipped":
        return "every test was skipped"
    return record.reason or f"passed in {seconds}"
