"""Take a unit to its end: launch again after a crash, then retry what failed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hvd_ci.guest.harness.identity import UNKNOWN
from hvd_ci.results.attempts import NOT_RUN, Standing
from hvd_ci.results.records import NONE_CALLED
from hvd_ci.runner.execute.launcher import UnitLauncher
from hvd_ci.runner.launch.cases import NEVER_CALLED, Case, cases_of, overrun, own_id, time_limit_id
from hvd_ci.runner.launch.junit import write_junit
from hvd_ci.runner.launch.watch import Ending
from hvd_ci.runner.plan.collected import Found, Listed

# Launches in a row that may be cut short with no test passed, before the rest is given up.
_MOST_FRUITLESS_LAUNCHES = 10
_MOST_FRUITLESS_TIMEOUTS = 3
_ONLY_TOGETHER = "pytest finds it in the whole suite, but not in its file alone; try `split: none`"
_ANOTHER = "in another process its id does not mean the same parameters"


class WantsFiles(Exception):
    """The project's pytest settings have xdist's -n, so its suite is not one session."""


@dataclass(frozen=True)
class Conclusion:
    # One for each test whose failure stands.
    failures: tuple[Case, ...] = ()
    # What failed outside any test.
    reason: str | None = None
    # Why no test ran, if none did.
    empty: str | None = None
    all_skipped: bool = False
    # Tests that failed at least once.
    troubled: tuple[str, ...] = ()
    cancelled: bool = False
    # Something failed, in a test or outside one, even if it then passed.
    stumbled: bool = False
    # Each test's cases in the last launch that had it.
    by_rank: tuple[tuple[Case, ...], ...] = ()

    @property
    def flawless(self) -> bool:
        return not (self.stumbled or self.failures or self.reason or self.cancelled)

    @property
    def seconds(self) -> dict[str, float]:
        """Of each test, on its slowest rank."""
        cases = sorted((case for cases in self.by_rank for case in cases), key=lambda c: c.seconds)
        return {case.test: round(case.seconds, 3) for case in cases}


class Attempts:
    def __init__(self, launcher: UnitLauncher, listed: Listed | None, only: Sequence[str]) -> None:
        """With no `listed`, the launch itself is the whole suite."""
        self._launcher = launcher
        self._unit = launcher.unit
        self._listed = listed
        self._only = (
            [self._unit.test] if self._unit.test else list(self._unit.tests or only) or None
        )
        # As the process that chose them saw them. None until one has.
        divided = listed and (self._unit.test or self._unit.tests)
        self._identities = listed.identities if listed and divided else None
        self._count = 0
        self._cancelled = False
        # None until the ranks have agreed on them.
        self._tests: list[str] | None = None
        self._standings: defaultdict[str, Standing] = defaultdict(Standing)
        self._counted: dict[str, list[Case]] = {}
        self._latest: defaultdict[int, dict[str, list[Case]]] = defaultdict(dict)
        self._troubled: set[str] = set()
        self._bad_starts: set[str] = set()

    def run(self) -> Conclusion:
        if self._listed:
            self._keep_what_was_listed(self._listed)
        if not self._listed or self._listed.tests:
            self._run_and_retry()
        return self._verdict()

    def _run_and_retry(self) -> None:
        retries = self._unit.suite.retries
        self._run_through(None, will_retry=retries > 0)
        for left in reversed(range(retries)):
            failures = self._failures()
            again = [test for test in self._tests or () if test in failures]
            if self._cancelled:
                break
            if time_limit_id(self._unit) in failures:
                self._launcher.say("retrying all its tests, which took too long")
                again = list(self._tests or ())
            elif any(case.in_teardown for row in self._counted.values() for case in row):
                self._launcher.say("retrying all its tests, since a teardown failed")
                again = list(self._tests or ())
            elif again or (failures and not self._tests):
                self._launcher.say(f"retrying {len(again or failures)} that failed")
            else:
                break
            self._run_through(again or None, will_retry=left > 0)
        if self._listed and not self._cancelled and not self._bad_starts:
            self._miss_uncollected(self._listed.tests)

    def _run_through(self, wanted: list[str] | None, will_retry: bool) -> None:
        """Give each wanted test one run, in as many launches as that takes."""
        fruitless: list[Ending] = []
        # By the test that the time limit cut short.
        overruns: dict[str, Case] = {}
        while True:
            ending = self._launch(wanted, will_retry)
            strangers = self._strangers(ending)
            if strangers and self._tests is None and self._only and self._listed:
                # Two listings agreed by chance.
                self._launcher.say(f"running its whole file, as {_ANOTHER}")
                self._only = self._identities = wanted = None
                continue
            by_rank = [
                [
                    Case(c.test, "error", NOT_RUN + _ANOTHER) if c.test in strangers else c
                    for c in cases
                ]
                for cases in cases_of(self._unit, ending)
            ]
            self._cancelled = bool(ending.stop and ending.stop.kind == "cancelled")
            seen = {case.test for cases in by_rank for case in cases}
            if cut_short := overrun(self._unit, ending):
                overruns.setdefault(*cut_short)
            elif ending.stop and ending.stop.kind == "timeout":
                for rank in ending.ranks:  # It had the limit to itself: so it was the test.
                    overruns.pop(rank.running_test or "", None)
            agreed = _agreed_tests(ending)
            if agreed and self._tests is None:
                self._tests = wanted = agreed
            self._note_start(by_rank, started=bool(agreed), seen=seen)
            wanted = [test for test in wanted or () if test not in seen]
            rows = _by_test(by_rank).values()
            passed = any(all(case.outcome == "passed" for case in row.values()) for row in rows)
            fruitless = [] if passed else [*fruitless, ending]
            obstacle = _obstacle(ending, fruitless)
            over = bool(obstacle or not wanted)
            if over and not self._cancelled:
                more = [Case(test, "error", f"{NOT_RUN}{obstacle}") for test in wanted]
                more += self._time_limit_cases(overruns.values(), finished=not wanted)
                by_rank = [[*cases, *more] for cases in by_rank]
            self._keep(by_rank)
            if over or self._cancelled:
                return
            self._launcher.say(f"cut short; launching again for the {len(wanted)} left")

    def _launch(self, wanted: list[str] | None, will_retry: bool) -> Ending:
        listed = self._listed or Listed()
        ending = self._launcher.launch(
            f"attempt {self._count + 1}",
            file=self._unit.file if self._listed else None,
            left_out=listed.left_out,
            dropped=listed.dropped,
            only=wanted or self._only,
            will_retry=will_retry,
            identify=bool(self._identities or self._unit.suite.retries),
            unless_parallel=self._unit.is_whole_session and not (self._listed or self._count),
        )
        if any(rank.parallel for rank in ending.ranks):
            raise WantsFiles
        return ending

    def _strangers(self, ending: Ending) -> set[str]:
        """The ids that were looked up in this launch, and are not shown to be the same tests."""
        found = [rank.identities for rank in ending.ranks]
        if self._identities is None:
            self._identities = found if _agreed_tests(ending) and any(found) else None
            return set()
        return {
            test
            for known, now in zip(self._identities, found, strict=True)
            for test, identity in now.items()
            if identity == UNKNOWN or known.get(test) != identity
        }

    def _note_start(self, by_rank: Sequence[list[Case]], started: bool, seen: set[str]) -> None:
        """What kept an earlier launch from starting passes once one starts, and so is flaky."""
        if started:
            for cases in by_rank:
                cases += [Case(test, "passed") for test in sorted(self._bad_starts - seen)]
            self._bad_starts.clear()
        else:
            bad = {case.test for cases in by_rank for case in cases if case.bad}
            self._bad_starts |= bad - self._failures().keys()

    def _time_limit_cases(self, overruns: Iterable[Case], finished: bool) -> list[Case]:
        test = time_limit_id(self._unit)
        in_time = [Case(test, "passed")] if finished and test in self._failures() else []
        return list(overruns)[:1] or in_time

    def _keep_what_was_listed(self, listed: Listed) -> None:
        still = {case.test for _, case in listed.found}
        earlier = list({(r, case.test): (r, case) for r, case in listed.found_earlier}.values())
        cured = [(r, Case(case.test, "passed")) for r, case in earlier if case.test not in still]
        for found in filter(None, (earlier, [*listed.found, *cured])):
            self._keep(self._by_rank(found))

    def _miss_uncollected(self, listed: Sequence[str]) -> None:
        # Ids may differ from one process to the next, so it is their number that has to agree.
        collected = set(self._tests or ())
        if len(collected) < len(set(listed)):
            missing = [test for test in listed if test not in collected]
            cases = [Case(test, "error", f"{NOT_RUN}{_ONLY_TOGETHER}") for test in missing]
            self._keep([cases] * self._unit.reporting_ranks)

    def _by_rank(self, found: Found) -> list[list[Case]]:
        ranks = range(self._unit.reporting_ranks)
        return [[case for number, case in found if number == rank] for rank in ranks]

    def _keep(self, by_rank: Sequence[list[Case]]) -> None:
        self._count += 1
        folder = self._launcher.place.log.parent / f"attempt-{self._count}"
        for rank, cases in enumerate(by_rank):
            write_junit(folder / f"rank-{rank}.xml", cases, self._unit.class_prefix)
            self._latest[rank] |= _grouped(cases)
            for case in cases:
                untold = case.test == own_id(self._unit) or case.message.endswith(_ANOTHER)
                if case.bad and (case.unlogged or untold):
                    detail = f"\n{case.text}" if case.unlogged else ""
                    self._launcher.log(f"{case.test} on rank {rank}: {case.message}{detail}")
        for test, row in _by_test(by_rank).items():
            runs = [(rank, case.counts_as, case.message) for rank, case in row.items()]
            if self._standings[test].gives_way_to(runs):
                self._counted[test] = list(row.values())
            if any(case.bad or case.flaky for case in row.values()):
                self._troubled.add(test)

    def _failures(self) -> dict[str, Case]:
        rows = self._counted.values()
        return {case.test: case for row in rows for case in reversed(row) if case.bad}

    def _verdict(self) -> Conclusion:
        failures, tests = self._failures(), set(self._tests or ())
        own = failures.get(own_id(self._unit)) or failures.get(time_limit_id(self._unit))
        command = self._unit.suite.run is not None
        cases = [c for row in self._counted.values() for c in row if command or c.test in tests]
        passed = any(case.outcome == "passed" for case in cases)
        empty = None
        if not cases:
            empty = "it skips itself" if self._counted else "no test was collected"
        elif not passed and any(case.message == NEVER_CALLED for case in cases):
            empty = NONE_CALLED
        return Conclusion(
            failures=tuple(failures.values()),
            reason=own.message if own and not command else None,
            empty=empty,
            all_skipped=not passed,
            troubled=tuple(sorted(self._troubled & tests)),
            cancelled=self._cancelled,
            stumbled=bool(self._troubled),
            by_rank=tuple(
                tuple(case for cases in self._latest[rank].values() for case in cases)
                for rank in range(self._unit.reporting_ranks)
            ),
        )


def _grouped(cases: Sequence[Case]) -> dict[str, list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.test, []).append(case)
    return groups


def _by_test(by_rank: Sequence[list[Case]]) -> dict[str, dict[int, Case]]:
    rows: dict[str, dict[int, Case]] = {}
    for rank, cases in enumerate(by_rank):
        for case in sorted(cases, key=lambda case: case.counts_as):
            rows.setdefault(case.test, {})[rank] = case
    return rows


def _agreed_tests(ending: Ending) -> list[str]:
    lists = [rank.collected or [] for rank in ending.ranks]
    return list(dict.fromkeys(lists[0])) if all(set(x) == set(lists[0]) for x in lists) else []


def _obstacle(ending: Ending, fruitless: Sequence[Ending]) -> str | None:
    """Why another launch would not help the tests that are left."""
    if not any(rank.tests for rank in ending.ranks):
        return "the launch reached none of its tests"
    if all(rank.ended_well and rank.running_test is None for rank in ending.ranks):
        return "pytest stopped early, or did not collect the test again"
    timeouts = sum(bool(each.stop and each.stop.kind == "timeout") for each in fruitless)
    if len(fruitless) >= _MOST_FRUITLESS_LAUNCHES or timeouts >= _MOST_FRUITLESS_TIMEOUTS:
        return f"{len(fruitless)} launches in a row were cut short with no test passed"
    return None
