"""Have pytest, in the cell, say what a suite holds, and make a unit of each file or test."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from hvd_ci.guest.harness.identity import PLAIN, UNKNOWN
from hvd_ci.runner.execute.launcher import UnitLauncher
from hvd_ci.runner.launch.cases import Case, collection_cases, failure_to_list, own_id
from hvd_ci.runner.launch.watch import Ending
from hvd_ci.runner.plan.collected import Found, Listed
from hvd_ci.runner.plan.units import Unit
from hvd_ci.support import progress

# Files that may crash a listing, or hang it, before the whole suite is given up.
_MOST_CRASHES = 10
_MOST_TIMEOUTS = 3


@dataclass
class _Answer:
    # None if pytest never got to the end of collecting.
    files: dict[str, list[str]] | None = None
    dropped: dict[str, list[str]] = field(default_factory=dict)
    identities: list[dict[str, str]] = field(default_factory=list)
    # A plugin failed the session, though everything was collected.
    objected: bool = False
    found: defaultdict[str, Found] = field(default_factory=lambda: defaultdict(list))

    @property
    def failures(self) -> list[tuple[str, int, Case]]:
        rows = ((file, *each) for file, found in self.found.items() for each in found)
        return [(file, rank, case) for file, rank, case in rows if case.bad]


@dataclass(frozen=True)
class Listing:
    units: dict[Unit, Listed]
    # If not, there is one unit, which holds why.
    complete: bool


def list_units(launcher: UnitLauncher) -> Listing:
    whole = replace(launcher.unit, unlisted=False)
    earlier: list[tuple[str, int, Case]] = []
    answer = _ask(launcher)
    for _ in range(whole.suite.retries):
        if launcher.place.cancelled.is_set() or not answer.failures:
            break
        launcher.say("listing again, since collecting failed")
        earlier += answer.failures
        answer = _ask(launcher)
    if answer.files is None:
        found = [each for found in answer.found.values() for each in found]
        return Listing({whole: Listed(found=found)}, complete=False)

    if answer.objected:
        progress.warn(
            f"a plugin judges the suite {whole.suite.name} as a whole, and now sees it in parts; "
            "`split: none` gives its verdict"
        )
    unsteady = _unsteady(launcher, answer) if whole.suite.split in ("test", "time") else set()
    return Listing(_split(whole, answer.files, answer, earlier, unsteady), complete=True)


def _unsteady(launcher: UnitLauncher, answer: _Answer) -> set[str]:
    """The files in which an id may mean another test in another process."""
    if all(identity == PLAIN for rank in answer.identities for identity in rank.values()):
        return set()
    again = _ask(launcher).identities or [{} for _ in answer.identities]
    unsteady = {
        test
        for first, second in zip(answer.identities, again, strict=True)
        for test, identity in first.items()
        if identity == UNKNOWN or second.get(test) != identity
    }
    files = {file for file, tests in (answer.files or {}).items() if unsteady.intersection(tests)}
    for file in sorted(files):
        launcher.say(f"{file} runs whole, since its parameters may differ in another process")
    return files


def _split(
    whole: Unit,
    files: dict[str, list[str]],
    answer: _Answer,
    earlier: list[tuple[str, int, Case]],
    unsteady: set[str],
) -> dict[Unit, Listed]:
    def identities(tests: list[str]) -> list[dict[str, str]]:
        ranks = answer.identities if whole.suite.split in ("test", "time") else []
        return [{test: rank.get(test, UNKNOWN) for test in tests} for rank in ranks]

    units: dict[Unit, Listed] = {}
    left_out = [file for file in answer.found if file and not files.get(file)]
    for file in sorted({*files, *answer.found}):
        tests, found = files.get(file, []), answer.found.get(file, [])
        if whole.suite.split == "test" and tests and file not in unsteady:
            for test in tests:
                units[replace(whole, file=file, test=test)] = Listed(
                    [test], left_out=left_out, identities=identities([test])
                )
            if found:
                units[replace(whole, file=file)] = Listed(found=found)
        else:
            dropped = {
                t: answer.identities[0].get(t, UNKNOWN) for t in answer.dropped.get(file, [])
            }
            units[replace(whole, file=file)] = Listed(
                tests, dropped, left_out, found, [], identities(tests), file not in unsteady
            )
    units = units or {whole: Listed()}
    for file, rank, case in earlier:
        unit = next((unit for unit in reversed(units) if unit.file == file), next(iter(units)))
        units[unit].found_earlier.append((rank, case))
    return units


def _ask(launcher: UnitLauncher) -> _Answer:
    """List again without each file that kills the process, so that it hides no other."""
    answer = _Answer()
    left_out: list[str] = []
    timeouts = 0
    while True:
        ending = launcher.launch(
            "listing the tests", listing=True, identify=True, left_out=left_out
        )
        if all(rank.listed is not None for rank in ending.ranks):
            _take(answer, launcher.unit, ending)
            answer.files = {}
            # A test that only some rank has is kept, so that its unit shows the disagreement.
            for rank in ending.ranks:
                for file, tests in (rank.listed or {}).items():
                    answer.files[file] = answer.files.get(file) or tests
            answer.identities = [rank.identities for rank in ending.ranks]
            answer.dropped = ending.ranks[0].dropped
            codes = {rank.exit_code for rank in ending.ranks}
            answer.objected = not answer.failures and not codes <= {0, 5}
            return answer
        file, found = failure_to_list(launcher.unit, ending)
        answer.found[file] += found
        timeouts += bool(ending.stop and ending.stop.kind == "timeout")
        hopeless = len(left_out) >= _MOST_CRASHES or timeouts >= _MOST_TIMEOUTS
        if not file or file in left_out or hopeless or launcher.place.cancelled.is_set():
            _take(answer, launcher.unit, ending)
            return answer
        left_out.append(file)


def _take(answer: _Answer, unit: Unit, ending: Ending) -> None:
    for rank in ending.ranks:
        cases = collection_cases(rank, own_id(unit), unlogged=True)
        for report, case in zip(rank.collection, cases, strict=True):
            answer.found[report.file].append((rank.number, case))
