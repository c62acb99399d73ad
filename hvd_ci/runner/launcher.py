"""Launch one unit, as often as it takes."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from hvd_ci.guest.harness.job import Exchange
from hvd_ci.matrix.model import Matrix
from hvd_ci.runner import coverage
from hvd_ci.runner.environment import job_for, launch_for
from hvd_ci.runner.folder import EXCHANGE
from hvd_ci.runner.launch import Ending, Place, run_launch
from hvd_ci.runner.passed import mask_for
from hvd_ci.runner.supplies import Supplies
from hvd_ci.runner.units import Unit
from hvd_ci.support import processes, progress


@dataclass(frozen=True)
class UnitLauncher:
    matrix: Matrix
    unit: Unit
    place: Place
    gpus: tuple[str, ...]
    keyword: str | None
    supplies: Supplies = field(default_factory=Supplies)

    def launch(self, title: str, **changes: Any) -> Ending:
        """`changes` are fields of the unit's job."""
        unit, folder = self.unit, self.place.log.parent
        mask, limit = mask_for(unit.suite), unit.suite.timeout_seconds
        with self._exchange(private=bool(mask)) as exchange:
            self.log(title)
            launch = launch_for(self.matrix, unit, exchange, self.gpus, self.supplies)
            job = replace(job_for(self.matrix, unit, self.keyword), **changes)
            ending = run_launch(self.place, launch, exchange, job, limit, mask)
            coverage.gather(unit, exchange, ending, coverage.folder_for(folder.parent, unit.suite))
            return ending

    @contextmanager
    def _exchange(self, private: bool) -> Iterator[Exchange]:
        """It holds what the ranks print, so with passed values it stays out of the results."""
        if private:
            with processes.scratch() as folder:
                yield Exchange(folder.resolve())
            return
        folder = self.place.log.parent / EXCHANGE
        folder.mkdir()
        try:
            yield Exchange(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def log(self, text: str) -> None:
        with self.place.log.open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"\n==> {text}\n")

    def say(self, text: str, failed: bool = False) -> None:
        progress.step(self.unit.cell.name, f"{self.unit.title}: {text}", failed)
