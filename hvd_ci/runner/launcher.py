"""Launch one unit, as often as it takes."""

import shutil
from dataclasses import dataclass, replace
from typing import Any

from hvd_ci.guest.harness.job import Exchange
from hvd_ci.matrix.model import Matrix
from hvd_ci.runner import coverage
from hvd_ci.runner.environment import job_for, launch_for
from hvd_ci.runner.folder import EXCHANGE
from hvd_ci.runner.launch import Ending, Place, run_launch
from hvd_ci.runner.units import Unit
from hvd_ci.support import progress


@dataclass(frozen=True)
class UnitLauncher:
    matrix: Matrix
    unit: Unit
    place: Place
    gpus: tuple[str, ...]
    keyword: str | None

    def launch(self, title: str, **changes: Any) -> Ending:
        """`changes` are fields of the unit's job."""
        unit, folder = self.unit, self.place.log.parent
        exchange = Exchange(folder / EXCHANGE)
        exchange.folder.mkdir()
        try:
            self.log(title)
            launch = launch_for(self.matrix, unit, exchange, self.gpus)
            job = replace(job_for(self.matrix, unit, self.keyword), **changes)
            ending = run_launch(self.place, launch, exchange, job, unit.suite.timeout_seconds)
            coverage.gather(exchange, ending, coverage.folder_for(folder.parent, unit.suite))
            return ending
        finally:
            shutil.rmtree(exchange.folder, ignore_errors=True)

    def log(self, text: str) -> None:
        with self.place.log.open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"\n==> {text}\n")

    def say(self, text: str, failed: bool = False) -> None:
        progress.step(self.unit.cell.name, f"{self.unit.title}: {text}", failed)
