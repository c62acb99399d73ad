"""Settle retries: which attempt counts for each test, and which tests were flaky.

The runner asks as it retries, and a report asks again of the JUnit files that it left.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Generic, Protocol, TypeVar

from hvd_ci.results.model import CaseId, Outcome, Run, Source


class _TestOutcome(Protocol):
    @property
    def test(self) -> Hashable: ...

    @property
    def outcome(self) -> Outcome: ...


_Run = TypeVar("_Run", bound=_TestOutcome)


class RetryState(Generic[_Run]):
    """A unit's tests through its attempts.

    A test's latest attempt counts, but only a pass on the rank that failed clears a failure.
    """

    def __init__(self) -> None:
        # By test: the number of the attempt that counts, its runs, and the ranks yet to pass.
        self.attempt_of: dict[Hashable, int] = {}
        self._counted: dict[Hashable, list[_Run]] = {}
        self._failed_on: defaultdict[Hashable, set[int | None]] = defaultdict(set)
        self._all_failures: list[_Run] = []

    def record_attempt(
        self, number: int, runs: Iterable[tuple[int | None, _Run]], not_run: Collection[Hashable]
    ) -> None:
        """Add an attempt's runs, each with its rank. An error of a test in `not_run` only says
        that its turn never came, so it neither hides a failure nor makes the test flaky."""
        by_test = defaultdict(list)
        for rank, run in runs:
            by_test[run.test].append((rank, run))
        for test, ranked in by_test.items():
            failed = [(rank, run) for rank, run in ranked if run.outcome.bad]
            if test in not_run:
                failed = []
            failed_on = self._failed_on[test]
            failed_on -= {rank for rank, run in ranked if run.outcome is Outcome.PASSED}
            failed_on |= {rank for rank, _ in failed}
            self._all_failures += [run for _, run in failed]
            if failed or not failed_on:
                self.attempt_of[test] = number
                self._counted[test] = [run for _, run in ranked]

    def counted(self) -> list[_Run]:
        """Return every run that counts."""
        return [run for runs in self._counted.values() for run in runs]

    def failures(self) -> list[_Run]:
        """Return the first failed run of each test whose failure stands."""
        failed = ([run for run in runs if run.outcome.bad] for runs in self._counted.values())
        return [runs[0] for runs in failed if runs]

    def cleared(self) -> list[_Run]:
        """Return the failed runs of the tests that passed in the end."""
        return [
            failure
            for failure in self._all_failures
            if max(run.outcome for run in self._counted[failure.test]) is Outcome.PASSED
        ]


def settle(
    attempts: Mapping[int, Sequence[Source]], not_run: Mapping[int, Collection[str]]
) -> tuple[tuple[Source, ...], tuple[Run, ...]]:
    """Return a unit's files with only the runs that count, and a failure of each flaky test.

    `not_run` is that of the unit's record.
    """
    ordered = [(number, source) for number in sorted(attempts) for source in attempts[number]]
    counted = [source for _, source in ordered]
    flaky_runs = [run for source in counted for run in source.runs if run.flaky]
    if len(attempts) > 1:
        state = RetryState[Run]()
        for number in sorted(attempts):
            runs = [(source.rank, run) for source in attempts[number] for run in source.runs]
            names = set(not_run.get(number, ()))
            missed = {run.test for _, run in runs if names and str(run.test) in names}
            state.record_attempt(number, runs, missed)
        counted = [
            replace(source, runs=tuple(r for r in source.runs if state.attempt_of[r.test] == at))
            for at, source in ordered
        ]
        flaky_runs += state.cleared()
    flaky: dict[CaseId, Run] = {}
    for run in flaky_runs:
        flaky.setdefault(run.test, run)
    return tuple(counted), tuple(flaky.values())
