"""Hold the runs of a very large file in less room.

This saves about 100 bytes a run, without which a JUnit file of the largest size overruns 2 GB.
"""

from array import array
from collections.abc import Collection, Iterable, Iterator

from hvd_ci.results.model import CaseId, Run


class PackedRuns(Collection[Run]):
    """Runs stored as a test and a time each, beside a shared run that has their other fields."""

    def __init__(self) -> None:
        self._tests: list[CaseId] = []
        self._seconds = array("d")
        self._models: list[Run] = []

    def extend(self, runs: Iterable[Run]) -> None:
        models: dict[object, Run] = {}
        for run in runs:
            self._tests.append(run.test)
            self._seconds.append(run.seconds)
            self._models.append(models.setdefault((run.outcome, run[3:]), run))

    def __len__(self) -> int:
        return len(self._tests)

    def __iter__(self) -> Iterator[Run]:
        for test, seconds, model in zip(self._tests, self._seconds, self._models, strict=True):
            if model.test is test and model.seconds == seconds:
                yield model
            else:
                yield Run._make((test, model.outcome, seconds, *model[3:]))

    def __contains__(self, run: object) -> bool:
        return any(run == held for held in self)
