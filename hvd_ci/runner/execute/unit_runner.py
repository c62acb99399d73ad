"""Take each unit of a built cell to its end: refuse it, reuse it, collect it or run it.

`start_cell` runs in the main thread, `_start_in` in the one thread of its place, and `_work` in one
of the scheduler's. A suite that `_work` has collected comes back to `_submit` from there.
"""

import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from hvd_ci.build.result import BuildResult
from hvd_ci.engines.protocol import CannotMount
from hvd_ci.runner.context import RunContext
from hvd_ci.runner.execute.collect import collect_suite
from hvd_ci.runner.execute.launcher import UnitLauncher, may_fork
from hvd_ci.runner.execute.retries import RetryLoop, UsesXdist
from hvd_ci.runner.execute.scheduler import Machine, Scheduler
from hvd_ci.runner.execute.suite_resources import ResourceError, ResourceProvider
from hvd_ci.runner.executors.protocol import Place
from hvd_ci.runner.gpu.architectures import GpuSupport, gpu_support
from hvd_ci.runner.gpu.visibility import GpuVisibility
from hvd_ci.runner.launch.fork_servers import ForkServers
from hvd_ci.runner.model import Status, UnitResult
from hvd_ci.runner.plan.collected import CollectedSuite
from hvd_ci.runner.plan.run_plan import RunPlan
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.project.views import Views, WaitInterrupted
from hvd_ci.runner.record.recorder import Recorder
from hvd_ci.runner.reuse.reuse import Reuse
from hvd_ci.support.capacity import Cores
from hvd_ci.support.errors import Unavailable
from hvd_ci.support.text import plural


class UnitRunner:
    def __init__(
        self,
        run: RunContext,
        plan: RunPlan,
        recorder: Recorder,
        provider: ResourceProvider,
        cores_of_builds: Cores,
    ) -> None:
        self._run = run
        self._plan = plan
        self._recorder = recorder
        self._provider = provider
        self._cores_of_builds = cores_of_builds
        self._reuse = Reuse(run, provider.data_of)
        self._visibility: dict[Place, GpuVisibility] = {}
        self._support: dict[tuple[Place, str], GpuSupport] = {}
        self._servers = ForkServers()
        self._views = Views(
            run.matrix, run.files, run.executor.can_mount(), self._servers.end, run.executor.remote
        )
        self._schedulers: dict[Place, Scheduler] = {}
        # A place may have to be waited for, which must not hold up the others.
        self._starters = defaultdict[Place, ThreadPoolExecutor](lambda: ThreadPoolExecutor(1))
        self._starts: list[Future[None]] = []

    def start_cell(self, build: BuildResult) -> None:
        """Start the units of a cell that has just been built, and record those that cannot run."""
        by_place: defaultdict[Place, list[Unit]] = defaultdict(list)
        for unit in self._plan.units_of(build.cell.name):
            try:
                place = self._run.executor.place_of(unit)
                place.runner(unit.suite.hosts)
            except Unavailable as error:
                refusal = self._machine_lacks(error.message, error.remedy.removesuffix("."))
                self._recorder.unit_refused(unit, refusal)
            else:
                by_place[place].append(unit)
        for place, units in by_place.items():
            self._starts.append(self._starters[place].submit(self._start_in, place, build, units))

    def wait(self) -> None:
        """Wait for every unit, and raise what stopped the run, if anything did."""
        for start in self._starts:
            start.result()
        for scheduler in self._schedulers.values():
            scheduler.finish()

    def close(self) -> None:
        """End the units that still run, and bring what they wrote into the project."""
        self._run.cancelled.set()
        for starter in self._starters.values():
            starter.shutdown(cancel_futures=True)
        for scheduler in self._schedulers.values():
            scheduler.cancel()
        self._views.close()

    def _start_in(self, place: Place, build: BuildResult, units: Sequence[Unit]) -> None:
        try:
            self._open(place)
            refusals = {unit: self._lack_of_gpus(unit, place, build) for unit in units}
            for unit, why in refusals.items():
                if why:
                    self._recorder.unit_refused(unit, why)
            self._submit(place, [unit for unit in units if not refusals[unit]])
        except WaitInterrupted:
            return  # `wait` raises what stopped the run.
        except Exception:
            self._run.cancelled.set()
            raise

    def _open(self, place: Place) -> None:
        if place not in self._schedulers:
            run, selection = self._run, self._plan.selection
            gpus = place.gpus() if any(unit.gpus for unit in selection.units) else ()
            cores = place.cores(self._cores_of_builds)
            machine = Machine(cores, place.memory_bytes(), gpus, place.try_lease)
            self._visibility[place] = GpuVisibility()
            self._servers.add_room(cores.total)
            self._schedulers[place] = Scheduler(
                machine, selection.timings, self._work, run.cancelled, self._views, self._server_of
            )

    def _lack_of_gpus(self, unit: Unit, place: Place, build: BuildResult) -> Status | None:
        machine, cell = self._schedulers[place].machine, unit.cell
        if not unit.gpus:
            return None
        if unit.gpus > (has := len(machine.gpus)):
            reason = f"it needs {plural(unit.gpus, 'GPU')}, and this machine has {has or 'none'}"
            return self._machine_lacks(reason, _for_fewer_gpus(unit, has))
        if not (support := self._support.get((place, cell.name))):
            run = self._run
            support = gpu_support(run.matrix, cell, run.engine, str(build.image), machine.gpus)
            self._support[place, cell.name], machine.usable[cell.name] = support, support.usable
        if unit.gpus > len(support.usable):
            # This is a fault of the cell, which --allow-not-run does not excuse.
            return Status("not-run", support.reason, support.remedy)
        return None

    def _machine_lacks(self, reason: str, advice: str) -> Status:
        if self._run.options.allow_not_run:
            return Status("not-run", reason, allowed=True)
        return Status("not-run", reason, f"{advice}, or pass --allow-not-run.")

    def _submit(self, place: Place, units: Sequence[Unit]) -> None:
        """Schedule the units that need a launch. The others wait for no core or GPU."""
        to_launch = [unit for unit in units if not self._end_without_launch(unit)]
        if any(unit.uses_project for unit in to_launch):
            runs = {unit.suite_run for unit in self._plan.selection.units if unit.uses_project}
            self._views.prepare(several=len(runs) > 1)
        self._schedulers[place].add(to_launch)

    def _end_without_launch(self, unit: Unit) -> bool:
        """End the unit by its collection or by what `--reuse` has stored, if either can."""
        collected = self._plan.collected(unit)
        if self._run.options.reuse:
            with suppress(ResourceError):  # Its launch will report that.
                self._make_reuse_key(self._launcher(unit))
        if collected and not collected.tests:  # Collecting has shown all there is.
            self._run_tests(self._launcher(unit))
            return True
        if not unit.uncollected and (result := self._reuse.take_pass(unit, collected)):
            self._recorder.unit_ended(unit, result)
            return True
        may_be_split = unit.uncollected or (unit.is_whole_session and not collected)
        if may_be_split and (suite := self._reuse.take_collection(unit)):
            self._expand(unit, suite)
            return True
        return False

    def _work(self, unit: Unit, gpus: tuple[str, ...]) -> None:
        launcher = self._launcher(unit, gpus)
        try:
            resources = self._provider.resources_for(unit, launcher.build_context)
            self._make_reuse_key(launcher)
            view = self._views.mounts_for(unit, self._run.cancelled)
            launcher.resources = replace(
                resources,
                mounts=(*view, *resources.mounts),
                shipped=self._run.options.shipped.get(unit.cell.name),
            )
            self._collect_or_run(launcher)
        except (ResourceError, CannotMount, WaitInterrupted) as error:
            output = error.output if isinstance(error, ResourceError) else ""
            launcher.log(f"{error.message}\n{output}")
            self._fail(launcher, error.message, error.remedy)

    def _collect_or_run(self, launcher: UnitLauncher) -> None:
        unit = launcher.unit
        launcher.say("listing its tests" if unit.uncollected else "running")
        unproven = self._support[launcher.place, unit.cell.name].unproven if unit.gpus else ()
        visibility = self._visibility[launcher.place]
        if problem := visibility.problem(unit, launcher.context, launcher.gpus, unproven):
            self._fail(launcher, problem.reason or "", problem.remedy or "")
            return
        if not unit.uncollected:
            with suppress(UsesXdist):
                self._run_tests(launcher)
                return
            launcher.say("pytest's settings have xdist's -n, so it runs by file")
        suite = collect_suite(launcher)
        if not self._run.cancelled.is_set():
            self._reuse.store_collection(unit, suite, launcher.reads)
            self._expand(unit, suite)

    def _expand(self, whole: Unit, suite: CollectedSuite) -> None:
        place = self._run.executor.place_of(whole)
        expansion = self._plan.expand(whole, suite, self._schedulers[place].machine.lanes(whole))
        self._recorder.suite_collected(expansion)
        self._submit(place, expansion.in_this_shard)

    def _run_tests(self, launcher: UnitLauncher) -> None:
        result = RetryLoop(launcher, self._plan.collected(launcher.unit)).run()
        if not result.cancelled and (stop := launcher.measure_lost_coverage()):
            reason = result.reason or f"its lost coverage was not measured again: {stop.reason}"
            result = replace(result, reason=reason, cancelled=stop.kind == "cancelled")
        if path := self._provider.data_copies.written(launcher.resources.mounts):
            result = replace(result, reason=f"it wrote into {path}, which is read-only data")
        self._end(launcher, result)

    def _fail(self, launcher: UnitLauncher, reason: str, remedy: str = "") -> None:
        result = UnitResult(reason=reason, remedy=remedy, cancelled=self._run.cancelled.is_set())
        self._end(launcher, result)

    def _end(self, launcher: UnitLauncher, result: UnitResult) -> None:
        unit = launcher.unit
        cores = self._schedulers[launcher.place].machine.cores.total
        result = replace(
            result, gpus=launcher.gpus, cores=cores, started=launcher.started, finished=time.time()
        )
        self._recorder.unit_ended(unit, result)
        self._reuse.store_result(unit, self._plan.collected(unit), result, launcher.reads)

    def _launcher(self, unit: Unit, gpus: tuple[str, ...] = ()) -> UnitLauncher:
        image = self._recorder.builds[unit.cell.name].image
        return UnitLauncher(self._run, unit, str(image), self._servers, gpus)

    def _server_of(self, unit: Unit) -> Hashable:
        """Return what the units that can share a fork server have in common."""
        collected = self._plan.collected(unit)
        return (unit.suite_run, *collected.imports) if collected and may_fork(unit) else None

    def _make_reuse_key(self, launcher: UnitLauncher) -> None:
        unit, build = launcher.unit, self._recorder.builds[launcher.unit.cell.name]
        wheels = self._provider.projects_for(unit, launcher.build_context)
        contents = wheels.contents
        if shipped := self._run.options.shipped.get(unit.cell.name):
            contents = replace(contents, outline=f"{contents.outline} {shipped.digest}")
        gpus = self._schedulers[launcher.place].machine.gpus_for(unit)
        self._reuse.make_key(build, unit, gpus, contents)


def _for_fewer_gpus(unit: Unit, present: int) -> str:
    if not (present and unit.builtin and unit.suite.hosts == 1):
        return f"Run it on a machine with {'more ' if present else ''}GPUs"
    return (
        f"If this machine is all you have, write `suites: [{{builtin: all, ranks: {present}}}]`, "
        f"or let the ranks share with `gpus: {present}` in a cell with `device: mixed`. "
        "Otherwise run it on a machine with more GPUs"
    )
