"""Launch one unit, as often as collecting and retrying ask."""

import json
import time
from dataclasses import replace
from pathlib import Path

from hvd_ci.guest.harness.protocol.job import Exchange, Job
from hvd_ci.runner.context import RunContext
from hvd_ci.runner.execute.commands import job_for, launch_for
from hvd_ci.runner.execute.suite_resources import SuiteResources
from hvd_ci.runner.launch.secret_env import mask_for
from hvd_ci.runner.launch.watch import LaunchContext, LaunchResult, run_launch
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.reuse import reads
from hvd_ci.runner.reuse.reads import Reads
from hvd_ci.support import processes, progress


class UnitLauncher:
    def __init__(self, run: RunContext, unit: Unit, image: str, gpus: tuple[str, ...] = ()) -> None:
        self.run = run
        self.unit = unit
        self.gpus = gpus
        self.started = time.time()
        self.context = LaunchContext(
            run.executor.runner(), image, run.folder.log(unit), run.cancelled
        )
        self.context.log.touch()
        self.resources = SuiteResources()
        # What each of its launches has read.
        self.reads: list[Reads] = []

    @property
    def job(self) -> Job:
        """Return the job that runs all of the unit."""
        return job_for(self.run.matrix, self.unit, self.run.options.keyword)

    def launch(self, title: str, job: Job) -> LaunchResult:
        """Run the job to its end, under this title in the unit's log."""
        self.log(title)
        result = self._launch(job)
        if self.reads[-1].untraceable:
            self.log(f"starting again with no record of what it reads, as {self.reads[-1].gap}")
            result = self._launch(job)
        return result

    def log(self, text: str) -> None:
        with self.context.log.open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"\n==> {text}\n")

    def say(self, text: str) -> None:
        progress.step(self.unit.cell.name, f"{self.unit.title}: {text}")

    def _launch(self, job: Job) -> LaunchResult:
        run, unit = self.run, self.unit
        gap = next((each.gap for each in self.reads if each.untraceable), _why_untraced(unit))
        traced = unit.uses_project and not gap
        # The exchange holds what ranks print, with no value hidden, so it stays out of the results.
        with processes.scratch() as folder:
            exchange = Exchange(folder.resolve())
            launch = launch_for(
                run.matrix, unit, exchange, self.gpus, self.resources, traced=traced
            )
            if traced:
                reads.write_request(exchange, launch, run.files, run.executor.in_containers)
            context = replace(self.context, runner=run.executor.runner(job.hosts))
            limit, mask = unit.suite.timeout_seconds, mask_for(unit.suite)
            result = run_launch(context, launch, exchange, job, limit, mask)
            self.reads.append(reads.read_answer(exchange) if traced else Reads(gap=gap))
            if settings := next((rank.coverage for rank in result.ranks if rank.coverage), None):
                parts = (p for p in exchange.coverage_parts() if not p.name.endswith("-journal"))
                measured = map(Path.read_bytes, parts)
                run.folder.write_coverage(unit, json.dumps(settings).encode(), measured)
            return result


def _why_untraced(unit: Unit) -> str:
    if unit.suite.network != "none":
        return "its suite has a network"
    # A login is a child of sshd, whose memory no tracer may read.
    return "it runs on several hosts" if unit.uses_project and unit.suite.hosts > 1 else ""
