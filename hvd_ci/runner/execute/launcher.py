"""Launch one unit, as often as it takes."""

from dataclasses import dataclass, field, replace
from typing import Any

from hvd_ci.engines.protocol import ContainerEngine
from hvd_ci.guest.harness.protocol.job import Exchange, Job
from hvd_ci.matrix.model import Matrix
from hvd_ci.runner.execute import coverage
from hvd_ci.runner.execute.commands import job_for, launch_for
from hvd_ci.runner.execute.suite_resources import Supplies
from hvd_ci.runner.launch.secret_env import mask_for
from hvd_ci.runner.launch.watch import Ending, Place, run_launch
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.reuse import reads
from hvd_ci.runner.reuse.reads import Reads
from hvd_ci.support import processes, progress


@dataclass(frozen=True)
class UnitLauncher:
    matrix: Matrix
    unit: Unit
    place: Place
    gpus: tuple[str, ...]
    keyword: str | None
    supplies: Supplies = field(default_factory=Supplies)
    # What each of its launches has read.
    reads: list[Reads] = field(default_factory=list)

    def launch(self, title: str, **changes: Any) -> Ending:
        """`changes` are fields of the unit's job."""
        job = replace(job_for(self.matrix, self.unit, self.keyword), **changes)
        self.log(title)
        ending = self._launch(job)
        if self.reads[-1].untraceable:
            self.log(f"starting again with no record of what it reads, as {self.reads[-1].gap}")
            ending = self._launch(job)
        return ending

    def _launch(self, job: Job) -> Ending:
        unit, files = self.unit, self.supplies.files
        gap = next((each.gap for each in self.reads if each.untraceable), _why_untraced(unit))
        traced = unit.uses_project and not gap
        # It holds what the ranks print, with no value hidden, so it stays out of the results.
        with processes.scratch() as folder:
            exchange = Exchange(folder.resolve())
            launch = launch_for(
                self.matrix, unit, exchange, self.gpus, self.supplies, traced=traced
            )
            if traced and files:
                reads.ask(exchange, launch, files, isinstance(self.place.engine, ContainerEngine))
            limit, mask = unit.suite.timeout_seconds, mask_for(unit.suite)
            ending = run_launch(self.place, launch, exchange, job, limit, mask)
            self.reads.append(reads.answer(exchange) if traced else Reads(gap=gap))
            measured = coverage.folder_for(self.place.log.parents[1], unit.suite)
            coverage.gather(unit, exchange, ending, measured)
            return ending

    def log(self, text: str) -> None:
        with self.place.log.open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"\n==> {text}\n")

    def say(self, text: str, failed: bool = False) -> None:
        progress.step(self.unit.cell.name, f"{self.unit.title}: {text}", failed)


def _why_untraced(unit: Unit) -> str:
    if unit.suite.network != "none":
        return "its suite has a network"
    # A login is a child of sshd, whose memory no tracer may read.
    return "it runs on several hosts" if unit.uses_project and unit.suite.hosts > 1 else ""
