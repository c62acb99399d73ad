"""Turn the ending of a launch into test cases, one list a rank."""

from dataclasses import dataclass, replace
from typing import Literal

from hvd_ci.guest.harness.protocol.journal import describe_exit
from hvd_ci.results import model
from hvd_ci.runner.launch.ranks import Rank, Report, TestRun
from hvd_ci.runner.launch.watch import Ending
from hvd_ci.runner.plan.units import Unit

CaseOutcome = Literal["passed", "skipped", "xfailed", "failed", "error"]

_PYTEST_CODES = {2: "was interrupted", 3: "had an internal error", 4: "could not start"}
_COUNTS_AS = {
    "passed": model.Outcome.PASSED,
    "failed": model.Outcome.FAILED,
    "error": model.Outcome.ERROR,
}
NEVER_CALLED = "pytest never called it"
# A test is blamed for a time-out if it had this much of the time that the launch gave to tests.
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Case:
    # A pytest id. What befalls no one test is filed under the unit's own id.
    test: str
    outcome: CaseOutcome
    message: str = ""
    text: str = ""
    seconds: float = 0
    # pytest did not get to print it.
    unlogged: bool = False
    # A plugin ran it again, and it then passed. The message and text are those of its failure.
    flaky: bool = False
    # pytest blames the last test of a class, module or session for a shared fixture's teardown.
    in_teardown: bool = False

    @property
    def counts_as(self) -> model.Outcome:
        return _COUNTS_AS.get(self.outcome, model.Outcome.SKIPPED)

    @property
    def bad(self) -> bool:
        return self.outcome in ("failed", "error")


def own_id(unit: Unit) -> str:
    return unit.file or f"{'session' if unit.suite.pytest else 'command'}::{unit.suite.name}"


def time_limit_id(unit: Unit) -> str:
    return f"{own_id(unit)}::(time limit)"


def overrun(unit: Unit, ending: Ending) -> tuple[str, Case] | None:
    """The test that a time-out cut short, if others had used the time, and the unit's error."""
    running = [rank for rank in ending.ranks if rank.running_test]
    if not (ending.stop and ending.stop.kind == "timeout" and running):
        return None
    rank = running[0]
    test, end = str(rank.running_test), rank.frozen or rank.exited or 0
    own = end - rank.tests[test].started
    in_all = end - min(run.started for run in rank.tests.values())
    failed = any(test in each.tests and each.tests[test].has_failed for each in ending.ranks)
    if own >= _NEARLY_ALL * in_all or failed or any(each.died for each in ending.ranks):
        return None
    message = f"its tests together {ending.stop.reason}; raise `timeout`, or use `split: test`"
    text = f"The test that was running had had {own:.1f} s:\n{ending.last_words[rank.number]}"
    return test, Case(time_limit_id(unit), "error", message, text, in_all, unlogged=True)


def failure_to_list(unit: Unit, ending: Ending) -> tuple[str, list[tuple[int, Case]]]:
    """The file that kept a listing from its end, if one did, and the error of each rank."""
    unfinished = [rank for rank in ending.ranks if rank.listed is None]
    first = min(unfinished, key=lambda rank: (not rank.died, rank.exited or 0))
    at = None if first.ended_well else first.collecting
    if first.began is None:
        message = f"no report from rank {first.number}: {_launcher_fate(unit, ending)}"
    else:
        message = _fate(ending, first) + ("" if first.ended_well else " while collecting tests")
    text = ending.last_words[first.number] or ending.log_tail
    case = Case(at.test if at else own_id(unit), "error", message, text, unlogged=True)
    return at.file if at else "", [(rank.number, case) for rank in unfinished]


def collection_cases(rank: Rank, session: str, unlogged: bool) -> list[Case]:
    return [_from_reports(each.test or session, [each], 0, unlogged) for each in rank.collection]


def cases_of(unit: Unit, ending: Ending) -> list[list[Case]]:
    if ending.stop and ending.stop.kind == "cancelled":
        return [_finished_cases(unit, ending, rank) for rank in ending.ranks]
    if cut_short := overrun(unit, ending):
        finished = (_finished_cases(unit, ending, rank) for rank in ending.ranks)
        return [[case for case in cases if case.test != cut_short[0]] for cases in finished]
    by_rank = [
        _finished_cases(unit, ending, rank) + _unfinished_cases(ending, rank)
        for rank in ending.ranks
    ]
    explained = any(case.bad for cases in by_rank for case in cases)
    command = unit.suite.run is not None
    for rank, cases in zip(ending.ranks, by_rank, strict=True):
        if message := _own_failure(unit, ending, rank, explained):
            text = ending.last_words[rank.number] or ending.log_tail
            unlogged = bool(not command and ending.last_words[rank.number])
            outcome: CaseOutcome = "failed" if rank.died and command else "error"
            cases.append(Case(own_id(unit), outcome, message, text, _lifetime(rank), unlogged))
    if ending.code != 0 and not any(case.bad for cases in by_rank for case in cases):
        failure = Case(own_id(unit), "error", _launcher_fate(unit, ending), ending.log_tail)
        by_rank = [[*(c for c in cases if c.test != failure.test), failure] for cases in by_rank]
    return _with_first_death(unit, ending, by_rank)


def _with_first_death(unit: Unit, ending: Ending, by_rank: list[list[Case]]) -> list[list[Case]]:
    """A death breaks the other ranks' collectives. Their failures should point to it."""
    dead = [rank for rank in ending.ranks if rank.died]
    if not dead:
        return by_rank
    first = min(dead, key=lambda rank: rank.exited or 0)
    test, fate = first.running_test or own_id(unit), _fate(ending, first)
    return [
        [
            replace(case, message=f"{fate}; meanwhile {case.message}")
            if case.test == test and case.bad and fate not in case.message
            else case
            for case in cases
        ]
        for cases in by_rank
    ]


def _finished_cases(unit: Unit, ending: Ending, rank: Rank) -> list[Case]:
    if unit.suite.run is not None:
        return [Case(own_id(unit), "passed", seconds=_lifetime(rank))] if rank.ended_well else []
    unlogged = rank.pytest_code is None
    cases = collection_cases(rank, own_id(unit), unlogged)
    for test, run in rank.tests.items():
        if run.ended is not None:
            cases.append(_from_reports(test, run.reports, run.ended - run.started, unlogged))
    return cases


def _from_reports(test: str, reports: list[Report], seconds: float, unlogged: bool) -> Case:
    failures = [report for report in reports if report.outcome == "failed"]
    if failures:
        in_call = all(report.when == "call" for report in failures)
        text = "\n\n".join(report.text for report in failures)
        outcome: CaseOutcome = "failed" if in_call else "error"
        late = any(report.when == "teardown" for report in failures)
        return Case(test, outcome, failures[0].message, text, seconds, unlogged, in_teardown=late)
    for report in reports:
        if not report.subtest and (report.outcome == "skipped" or report.outcome == "xfailed"):
            if rerun := next((each for each in reports if each.outcome == "rerun"), None):
                return Case(test, "failed", rerun.message, rerun.text, seconds, unlogged)
            return Case(test, report.outcome, report.message, seconds=seconds)
    if not any(report.when == "call" and report.outcome == "passed" for report in reports):
        return Case(test, "skipped", NEVER_CALLED, seconds=seconds)
    for report in reports:
        if report.outcome == "rerun":
            return Case(test, "passed", report.message, report.text, seconds, flaky=True)
    return Case(test, "passed", seconds=seconds)


def _unfinished_cases(ending: Ending, rank: Rank) -> list[Case]:
    """Tests that some rank started, and this one did not see to their end."""
    cases = []
    for test in dict.fromkeys(each.latest_test for each in ending.ranks):
        if test is None or (test in rank.tests and rank.tests[test].ended is not None):
            continue
        run = rank.tests.get(test, TestRun(rank.exited or 0))
        failures = [report.text for report in run.reports if report.outcome == "failed"]
        text = "\n\n".join([*failures, ending.last_words[rank.number] or ending.log_tail])
        seconds = (rank.exited or run.started) - run.started
        cases.append(Case(test, "error", _fate(ending, rank), text, seconds, unlogged=True))
    return cases


def _own_failure(unit: Unit, ending: Ending, rank: Rank, explained: bool) -> str | None:
    """What went wrong with a rank outside any test."""
    if rank.began is None:
        return f"no report from rank {rank.number}: {_launcher_fate(unit, ending)}"
    if rank.running_test is not None:
        return None
    if not rank.ended_well:
        # A rank that was stopped while it waited for the others has done nothing wrong.
        if rank.stopped and rank.collected is not None and _another_is_to_blame(ending):
            return None
        return _fate(ending, rank) + (_phase(rank) if unit.suite.run is None else "")
    if disagreement := _disagreement(ending, rank, explained):
        return disagreement
    if explained:
        return None
    lists = [set(each.collected) for each in ending.ranks if each.collected is not None]
    if lists and (odd := sorted(set.union(*lists) - set.intersection(*lists))):
        return f"the ranks collected different tests: not all have {', '.join(odd[:3])}"
    return None


def _disagreement(ending: Ending, rank: Rank, explained: bool) -> str | None:
    """How pytest's exit code differs from what the rank recorded."""
    code = rank.pytest_code
    if code is None:
        return None
    if rank.fails_its_session and code == 0:
        return f"pytest exited with code 0 on rank {rank.number}, though a test failed"
    if rank.fails_its_session or (explained and not rank.left):
        return None if code in (1, 2) else _fate(ending, rank)
    if code == 0 or (code == 5 and not rank.tests):
        return None
    apart = ", and not for a failed test: see its log" if rank.left else ""
    return _fate(ending, rank) + apart


def _another_is_to_blame(ending: Ending) -> bool:
    return any(rank.died or rank.running_test or rank.collected is None for rank in ending.ranks)


def _fate(ending: Ending, rank: Rank) -> str:
    who = f"rank {rank.number}" if len(ending.ranks) > 1 else "the process"
    if rank.ended_well:
        code = rank.pytest_code or 0
        return f"pytest {_PYTEST_CODES.get(code, describe_exit(code))} on rank {rank.number}"
    if rank.died and rank.exit_code is not None:
        return f"{who} {describe_exit(rank.exit_code)}"
    if ending.stop:
        return f"{who} {ending.stop.reason}"
    return f"{who} was ended from outside, by its launcher or for lack of memory"


def _phase(rank: Rank) -> str:
    if rank.collected is None:
        return " while collecting tests"
    return " between two tests" if not rank.left else " after its last test"


def _launcher_fate(unit: Unit, ending: Ending) -> str:
    who = "the set-up command" if unit.suite.setup and not ending.setup_done else "the launcher"
    who = "pip, installing the project," if ending.installing else who
    if ending.stop and ending.stop.kind == "timeout":
        return f"{who} {ending.stop.reason}"
    return f"{who} {'was stopped' if ending.code is None else describe_exit(ending.code)}"


def _lifetime(rank: Rank) -> float:
    return rank.exited - rank.began if rank.began and rank.exited else 0
