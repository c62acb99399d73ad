"""What a suite needs before it can be launched, got once for all its units."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import partial

from hvd_ci.engines import mount_points
from hvd_ci.engines.protocol import Mount
from hvd_ci.matrix.model import Matrix, Suite
from hvd_ci.runner import data, passed
from hvd_ci.runner.launch import Place
from hvd_ci.runner.units import Unit
from hvd_ci.support.errors import HvdCiError


@dataclass(frozen=True)
class Supplies:
    mounts: tuple[Mount, ...] = ()


class Unsupplied(HvdCiError):
    """It fails the units that needed the thing, and no others."""

    def __init__(self, cause: HvdCiError) -> None:
        super().__init__(cause.message, cause.remedy)
        self.exit_code = cause.exit_code


class Supplier:
    def __init__(self, matrix: Matrix, suites: Iterable[Suite]) -> None:
        """Says what this machine lacks, and so is made before anything is built."""
        self._matrix = matrix
        self._turns: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._failures: dict[Hashable, HvdCiError] = {}
        self._mounts: dict[Suite, tuple[Mount, ...]] = {}
        mount_points.remove_unused()
        for suite in dict.fromkeys(suites):
            passed.warn_of_gaps(matrix, suite)
            mounts = (data.mount_for(self._matrix, suite, each) for each in suite.data)
            self._mounts[suite] = tuple(mounts)

    def supplies_for(self, unit: Unit, place: Place) -> Supplies:
        for each in unit.suite.data:
            if each.url:
                fetch = partial(data.fetch, self._matrix, each, place.cancelled)
                self._unless_it_failed((each.url, each.sha256), fetch)
        return Supplies(self._mounts[unit.suite])

    def _unless_it_failed(self, key: Hashable, action: Callable[[], None]) -> None:
        with self._turns[key]:
            if key not in self._failures:
                try:
                    return action()
                except HvdCiError as error:
                    self._failures[key] = error
            raise Unsupplied(self._failures[key])
