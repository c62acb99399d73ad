"""What a suite needs before it can be launched, got once for all its units."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hvd_ci.engines import mount_points
from hvd_ci.engines.protocol import Mount
from hvd_ci.matrix.model import Cell, Matrix, Suite
from hvd_ci.runner.execute.project_wheels import NotInstallable, Projects, prepare
from hvd_ci.runner.launch import secret_env
from hvd_ci.runner.launch.watch import Place
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.project import data
from hvd_ci.runner.project.data_copies import DataCopies
from hvd_ci.runner.project.folders import ProjectFiles
from hvd_ci.support import processes
from hvd_ci.support.errors import HvdCiError


@dataclass(frozen=True)
class Supplies:
    mounts: tuple[Mount, ...] = ()
    projects: Projects = field(default_factory=Projects)
    files: ProjectFiles | None = None

    @property
    def folders(self) -> tuple[Path, ...]:
        return self.files.folders if self.files else ()


class Unsupplied(HvdCiError):
    """It fails the units that needed the thing, and no others."""

    def __init__(self, cause: HvdCiError) -> None:
        super().__init__(cause.message, cause.remedy)
        self.exit_code = cause.exit_code
        self.output = cause.output if isinstance(cause, NotInstallable) else ""


class Supplier:
    def __init__(
        self,
        matrix: Matrix,
        suites: Iterable[Suite],
        results: Path | None,
        files: ProjectFiles,
        can_mount: bool,
        to_ship: bool = False,
    ) -> None:
        """Says what this machine lacks, and so is made before anything is built."""
        self._matrix = matrix
        self._results = [results.resolve()] if results else []
        self._turns: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._failures: dict[Hashable, HvdCiError] = {}
        self._mounts: dict[Suite, tuple[Mount, ...]] = {}
        self._projects: dict[str, Projects] = {}
        self._held = ExitStack()
        self._files = files
        self._can_mount = can_mount
        self._to_ship = to_ship
        self.data_copies = self._held.enter_context(closing(DataCopies()))
        mount_points.remove_unused()
        for suite in dict.fromkeys(suites):
            secret_env.warn_of_gaps(matrix, suite)
            self._mounts[suite] = tuple(data.mount_for(matrix, suite, each) for each in suite.data)

    def close(self) -> None:
        self._held.close()

    def supplies_for(self, unit: Unit, place: Place) -> Supplies:
        for each in unit.suite.data:
            if each.url:
                fetch = partial(data.fetch, self._matrix, each, place.cancelled)
                self._unless_it_failed((each.url, each.sha256), fetch)
        mounts = self.data_of(unit.suite)
        try:
            mounts = mounts if self._can_mount else tuple(map(self.data_copies.of, mounts))
        except HvdCiError as error:
            raise Unsupplied(error) from None
        return Supplies(mounts, self.projects_for(unit, place), self._files)

    def data_of(self, suite: Suite) -> tuple[Mount, ...]:
        return self._mounts[suite]

    def projects_for(self, unit: Unit, place: Place) -> Projects:
        if unit.suite.builtin:
            return Projects()
        self._unless_it_failed(unit.cell.name, partial(self._prepare, unit.cell, place))
        return self._projects[unit.cell.name]

    def _prepare(self, cell: Cell, place: Place) -> None:
        if cell.name not in self._projects:
            folder = self._held.enter_context(processes.scratch()).resolve()
            seconds = max(Suite.timeout_seconds, *(s.timeout_seconds for s in self._matrix.suites))
            self._projects[cell.name] = prepare(
                self._matrix, cell, place, folder, seconds, self._results, self._to_ship
            )

    def _unless_it_failed(self, key: Hashable, action: Callable[[], None]) -> None:
        with self._turns[key]:
            if key not in self._failures:
                try:
                    return action()
                except HvdCiError as error:
                    self._failures[key] = error
            raise Unsupplied(self._failures[key])
