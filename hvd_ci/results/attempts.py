"""Which runs of a retried unit count."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from hvd_ci.results.model import CaseId, Outcome, Run, Source, outcomes_of

# Begins the message of an error that only says that a test's turn never came.
NOT_RUN = "not run: "


class Standing:
    """One test through its attempts. Only a pass, on the rank that failed, clears a failure."""

    def __init__(self) -> None:
        self._failed_on: set[int | None] = set()

    def gives_way_to(self, attempt: Iterable[tuple[int | None, Outcome, str]]) -> bool:
        """Whether this attempt, a (rank, outcome, message) for each run, now counts."""
        runs = list(attempt)
        failed = {r for r, outcome, why in runs if outcome.bad and not why.startswith(NOT_RUN)}
        self._failed_on -= {rank for rank, outcome, _ in runs if outcome is Outcome.PASSED}
        self._failed_on |= failed
        return bool(failed) or not self._failed_on


def settle(attempts: Mapping[int, Sequence[Source]]) -> tuple[tuple[Source, ...], tuple[Run, ...]]:
    """Keep the attempt that counts for each test. Also give a failure of each that then passed."""
    ordered = [(number, source) for number in sorted(attempts) for source in attempts[number]]
    counted = [source for _, source in ordered]
    suspects = [run for source in counted for run in source.runs if run.flaky]
    if len(attempts) > 1:
        counts = _attempts_that_count(attempts)
        failures = [run for source in counted for run in source.runs if run.outcome.bad]
        counted = [
            replace(source, runs=tuple(run for run in source.runs if counts[run.test] == number))
            for number, source in ordered
        ]
        final = outcomes_of(run for source in counted for run in source.runs)
        suspects += [
            run
            for run in failures
            if final[run.test] is Outcome.PASSED and not run.message.startswith(NOT_RUN)
        ]
    flaky: dict[CaseId, Run] = {}
    for run in suspects:
        flaky.setdefault(run.test, run)
    return tuple(counted), tuple(flaky.values())


def _attempts_that_count(attempts: Mapping[int, Sequence[Source]]) -> dict[CaseId, int]:
    standings: defaultdict[CaseId, Standing] = defaultdict(Standing)
    counts: dict[CaseId, int] = {}
    for number in sorted(attempts):
        rows = defaultdict(list)
        for source in attempts[number]:
            for run in source.runs:
                rows[run.test].append((source.rank, run.outcome, run.message))
        counts |= {test: number for test, row in rows.items() if standings[test].gives_way_to(row)}
    return counts
