"""Launch one unit, as often as collecting and retrying ask, and as a fork where that is safe."""

import json
import os
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hvd_ci.engines.protocol import Process
from hvd_ci.guest.harness.protocol.job import Exchange, Job
from hvd_ci.guest.harness.protocol.queue import LEARNING
from hvd_ci.runner.context import RunContext
from hvd_ci.runner.execute.commands import job_for, launch_for
from hvd_ci.runner.execute.suite_resources import SuiteResources
from hvd_ci.runner.launch.fork_servers import ForkServers
from hvd_ci.runner.launch.secret_env import mask_for
from hvd_ci.runner.launch.watch import HARNESS, EarlyStop, LaunchContext, LaunchResult, run_launch
from hvd_ci.runner.plan.targets import workdir_of
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.project.folders import folders_of, outermost
from hvd_ci.runner.reuse import reads
from hvd_ci.runner.reuse.reads import Reads
from hvd_ci.support import processes, progress
from hvd_ci.support.text import plural

# A server learns from its first unit, and another unit may take that server meanwhile.
_MOST_LESSONS = 2
# Launches in a row that may lose their hosts with no test finished: a test may outlast any job.
_MOST_LOSSES = 3


class UnitLauncher:
    def __init__(
        self,
        run: RunContext,
        unit: Unit,
        image: str,
        servers: ForkServers,
        gpus: tuple[str, ...] = (),
    ) -> None:
        self.run = run
        self.unit = unit
        self.gpus = gpus
        self.started = time.time()
        self.place = run.executor.place_of(unit)
        self.context = LaunchContext(
            self.place.runner(), image, run.folder.log(unit), run.cancelled, run.executor.remote
        )
        # The project's wheel is built where the cell was.
        self.build_context = replace(self.context, runner=run.engine)
        self.context.log.touch()
        self.resources = SuiteResources()
        # What each of its launches has read.
        self.reads: list[Reads] = []
        self._servers = servers
        # The tests that finished in a lost launch, and whose coverage went with it.
        self._unmeasured: list[tuple[Job, list[str]]] = []

    @property
    def job(self) -> Job:
        """Return the job that runs all of the unit."""
        return job_for(self.run.matrix, self.unit, self.run.options.keyword)

    def launch(self, title: str, job: Job) -> LaunchResult:
        """Run the job under this title in the unit's log, and again if it loses its hosts."""
        for losses in range(_MOST_LOSSES):
            # The idle servers were lost too.
            result = self._launch_once(title, job, is_first=not (self.reads or losses))
            if not (result.stop and result.stop.kind == "lost"):
                return result
            reason = result.stop.reason
            self.log(reason)
            if finished := result.finished_everywhere:
                if any(rank.coverage for rank in result.ranks):
                    in_order = [test for test in result.ranks[0].tests if test in finished]
                    self._unmeasured.append((job, in_order))
                return result
            self.reads.pop()
        how = f"was cut short {_MOST_LOSSES} times in a row, at last as {reason}"
        return replace(result, stop=EarlyStop("lost", how))

    def measure_lost_coverage(self) -> EarlyStop | None:
        """Run finished tests for the coverage that was lost with their hosts. Their results stand.

        Return what kept one from being measured.
        """
        losses: Counter[str] = Counter()
        while self._unmeasured:
            job, tests = self._unmeasured.pop()
            self.say(f"measuring the coverage of {plural(len(tests), 'test')} again")
            job = replace(job, only=tests, failed=[])
            result = self._launch_once("for lost coverage", job, is_first=False)
            if not result.lost:
                if result.stop:
                    return result.stop
                continue
            self.reads.pop()
            # They may outlast any job together.
            if half := len(tests) // 2:
                self._unmeasured += [(job, tests[half:]), (job, tests[:half])]
                continue
            losses.update(tests)
            if losses[tests[0]] == _MOST_LOSSES:
                return result.stop
            self._unmeasured.append((job, tests))
        return None

    def _launch_once(self, title: str, job: Job, is_first: bool) -> LaunchResult:
        # Only a first launch is a fork. A later one must not get the same addresses and hash seed.
        # A server is always traced, which would only slow a lone session that cannot be reused.
        gains = job.listing or job.file is not None or not self._gap()
        forks = is_first and gains and may_fork(self.unit)
        self.log(title)
        result = self._as_fork(job) if forks else None
        job = replace(job, imports=[])
        while not result:
            start = self.context.log.stat().st_size
            result = self._anew(job)
            if self._gave_up_tracing():
                result = None
            elif result.refusal and not result.cancelled:
                self._start_again(start, f"with the whole suite in sight, as {result.refusal}")
                job, result = replace(job, conftests=None), None
        return result

    def log(self, text: str) -> None:
        with self.context.log.open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"\n==> {text}\n")

    def say(self, text: str) -> None:
        progress.step(self.unit.cell.name, f"{self.unit.title}: {text}")

    def _as_fork(self, job: Job) -> LaunchResult | None:
        """Run the job in a fork server. Return None if it needs a launch of its own."""
        servers, suite_run, wanted, lessons = self._servers, self.unit.suite_run, job.imports, 0
        key = outermost([*self.resources.folders, *folders_of(self.run.matrix, self.unit)])
        while servers.can_serve(suite_run):
            job = replace(job, imports=servers.to_preload(suite_run, wanted))
            start = self.context.log.stat().st_size
            with (
                servers.one_for(suite_run, key, job.imports, self._start_server) as server,
                server.next_exchange() as exchange,
            ):
                result = self._watch(job, exchange, lambda: server.fork(exchange), traced=True)
                server.reusable, unsafe = self.reads[-1].left_no_trace, server.unsafe_import()
            rank = result.ranks[0]
            if result.cancelled or result.timed_out or result.lost:
                return result
            if self._gave_up_tracing():
                return None
            if unsafe:
                servers.note_unsafe(suite_run, unsafe[0])
                why = f"with fewer imports preloaded, as {unsafe[0]} {unsafe[1]}"
            elif result.refusal == LEARNING and (lessons := lessons + 1) <= _MOST_LESSONS:
                why = ""
            elif job.imports and (result.refusal or rank.collected is None):
                servers.note_offer(suite_run, job.imports, taken=False)
                why = f"with nothing preloaded, as {result.refusal or 'it ended before its tests'}"
                wanted = []
            elif rank.began is None or result.refusal:
                if rank.began is None:
                    servers.note_unable(suite_run)
                self._start_again(start, "")
                return None
            else:
                servers.note_offer(suite_run, job.imports, taken=True)
                return result
            self._start_again(start, why)
        return None

    def _gave_up_tracing(self) -> bool:
        if self.reads[-1].untraceable:
            self.log(f"starting again with no record of what it reads, as {self.reads[-1].gap}")
        return self.reads[-1].untraceable

    def _start_again(self, log_start: int, how: str) -> None:
        """Forget a launch that ran no test."""
        os.truncate(self.context.log, log_start)
        self.reads.pop()
        if how:
            self.log(f"starting again {how}")

    def _start_server(self, exchange: Exchange) -> Process:
        exchange.write_job(self.job)
        # It starts its tracer itself.
        argv = (*HARNESS, "serve", str(exchange.folder))
        return self._start(exchange, hosts=1, traced=True, argv=argv)

    def _anew(self, job: Job) -> LaunchResult:
        traced = self.unit.uses_project and not self._gap()
        # The exchange holds what ranks print, with no value hidden, so it stays out of the results.
        with processes.scratch() as folder:
            exchange = Exchange(folder.resolve())
            return self._watch(
                job, exchange, lambda: self._start(exchange, job.hosts, traced), traced
            )

    def _start(
        self, exchange: Exchange, hosts: int, traced: bool, argv: tuple[str, ...] = ()
    ) -> Process:
        run, unit = self.run, self.unit
        launch = launch_for(
            run.matrix,
            unit,
            exchange,
            self.gpus,
            self.resources,
            argv,
            traced=traced and not argv,
            remote=run.executor.remote,
        )
        if traced:
            workdir = workdir_of(run.matrix, unit.suite)
            files = (*unit.targets.paths, *unit.targets.likely_files)
            named = [f"{workdir}/{each.partition('::')[0]}" for each in files]
            reads.write_request(
                exchange,
                launch,
                run.files,
                run.executor.in_containers,
                named,
                self.resources.projects.contents.files,
            )
        return self.place.runner(hosts).start(self.context.image, launch, exchange.log)

    def _watch(
        self, job: Job, exchange: Exchange, start: Callable[[], Process], traced: bool
    ) -> LaunchResult:
        unit, gap = self.unit, self._gap()
        limit, mask = unit.suite.timeout_seconds, mask_for(unit.suite)
        result = run_launch(self.context, start, exchange, job, limit, mask)
        read = reads.read_answer(exchange) if traced else Reads()
        self.reads.append(
            read.model_copy(update={"gap": gap}) if gap and not read.untraceable else read
        )
        settings = next((rank.coverage for rank in result.ranks if rank.coverage), None)
        if settings and not result.refusal:
            parts = (p for p in exchange.coverage_parts() if not p.name.endswith("-journal"))
            measured = map(Path.read_bytes, parts)
            self.run.folder.write_coverage(unit, json.dumps(settings).encode(), measured)
        return result

    def _gap(self) -> str:
        """Return why what the unit reads cannot make a pass reusable, if that is known already."""
        return next((each.gap for each in self.reads if each.untraceable), _why_untraced(self.unit))


def may_fork(unit: Unit) -> bool:
    """Return whether the unit is one plain process. A launcher, CUDA and `setup` need a launch."""
    suite = unit.suite
    alone = not (unit.launcher or unit.gpus or suite.setup or suite.builtin or suite.hosts > 1)
    return alone and bool(suite.pytest)


def _why_untraced(unit: Unit) -> str:
    if unit.suite.network != "none":
        return "its suite has a network"
    # A login is a child of sshd, whose memory no tracer may read.
    return "it runs on several hosts" if unit.uses_project and unit.suite.hosts > 1 else ""
