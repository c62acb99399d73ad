"""What a suite needs before it can be launched, got once for all its units."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hvd_ci.engines import mount_points
from hvd_ci.engines.protocol import Mount
from hvd_ci.matrix.model import Cell, Matrix, Suite
from hvd_ci.runner import data, passed
from hvd_ci.runner.launch import Place
from hvd_ci.runner.projects import NotInstallable, Projects, prepare
from hvd_ci.runner.units import Unit
from hvd_ci.support import processes
from hvd_ci.support.errors import HvdCiError


@dataclass(frozen=True)
class Supplies:
    mounts: tuple[Mount, ...] = ()
    projects: Projects = field(default_factory=Projects)


class Unsupplied(HvdCiError):
    """It fails the units that needed the thing, and no others."""

    def __init__(self, cause: HvdCiError) -> None:
        super().__init__(cause.message, cause.remedy)
        self.exit_code = cause.exit_code
        self.output = cause.output if isinstance(cause, NotInstallable) else ""


class Supplier:
    def __init__(self, matrix: Matrix, suites: Iterable[Suite], results: Path | None) -> None:
        """Says what this machine lacks, and so is made before anything is built."""
        self._matrix = matrix
        self._results = [results.resolve()] if results else []
        self._turns: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._failures: dict[Hashable, HvdCiError] = {}
        self._mounts: dict[Suite, tuple[Mount, ...]] = {}
        self._projects: dict[str, Projects] = {}
        self._held = ExitStack()
        mount_points.remove_unused()
        for suite in dict.fromkeys(suites):
            passed.warn_of_gaps(matrix, suite)
            self._mounts[suite] = tuple(data.mount_for(matrix, suite, each) for each in suite.data)

    def close(self) -> None:
        self._held.close()

    def supplies_for(self, unit: Unit, place: Place) -> Supplies:
        cell, mounts = unit.cell, self._mounts[unit.suite]
        for each in unit.suite.data:
            if each.url:
                fetch = partial(data.fetch, self._matrix, each, place.cancelled)
                self._unless_it_failed((each.url, each.sha256), fetch)
        if unit.suite.builtin:
            return Supplies(mounts)
        self._unless_it_failed(cell.name, partial(self._prepare, cell, place))
        return Supplies(mounts, self._projects[cell.name])

    def _prepare(self, cell: Cell, place: Place) -> None:
        if cell.name not in self._projects:
            folder = self._held.enter_context(processes.scratch()).resolve()
            seconds = max(Suite.timeout_seconds, *(s.timeout_seconds for s in self._matrix.suites))
            self._projects[cell.name] = prepare(
                self._matrix, cell, place, folder, seconds, self._results
            )

    def _unless_it_failed(self, key: Hashable, action: Callable[[], None]) -> None:
        with self._turns[key]:
            if key not in self._failures:
                try:
                    return action()
                except HvdCiError as error:
                    self._failures[key] = error
            raise Unsupplied(self._failures[key])
