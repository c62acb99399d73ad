"""Have pytest collect a suite in its cell, and make a unit of each file or test."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from hvd_ci.guest.harness.identity import PLAIN, UNKNOWN
from hvd_ci.runner.execute.launcher import UnitLauncher
from hvd_ci.runner.launch.cases import collection_cases, collection_crash
from hvd_ci.runner.launch.watch import LaunchResult
from hvd_ci.runner.model import Case
from hvd_ci.runner.plan.collected import CollectedSuite, CollectedUnit, RankedCases
from hvd_ci.runner.plan.units import Unit
from hvd_ci.support import progress

# Files that may crash a collection, or hang it, before the whole suite is given up.
_MOST_CRASHES = 10
_MOST_TIMEOUTS = 3


@dataclass
class _Collection:
    # pytest got to the end of collecting.
    complete: bool = False
    files: dict[str, list[str]] = field(default_factory=dict)
    dropped: dict[str, list[str]] = field(default_factory=dict)
    identities: list[dict[str, str]] = field(default_factory=list)
    conftests: list[str] | None = None
    imports: dict[str, list[str]] = field(default_factory=dict)
    # A plugin failed the session, though everything was collected.
    plugin_failed: bool = False
    # The errors and skips of collecting, by file.
    cases: defaultdict[str, RankedCases] = field(default_factory=lambda: defaultdict(list))

    @property
    def failures(self) -> list[tuple[str, int, Case]]:
        return [
            (file, rank, case)
            for file, cases in self.cases.items()
            for rank, case in cases
            if case.bad
        ]


def collect_suite(launcher: UnitLauncher) -> CollectedSuite:
    """Collect the launcher's suite, with the suite's retries, and split it into units."""
    whole = replace(launcher.unit, uncollected=False)
    earlier: list[tuple[str, int, Case]] = []
    collection = _collect(launcher)
    for _ in range(whole.suite.retries):
        if launcher.run.cancelled.is_set() or not collection.failures:
            break
        launcher.say("listing again, since collecting failed")
        earlier += collection.failures
        collection = _collect(launcher)
    if not collection.complete:
        cases = [each for cases in collection.cases.values() for each in cases]
        return CollectedSuite({whole: CollectedUnit(cases=cases)}, complete=False)

    if collection.plugin_failed:
        progress.warn(
            f"a plugin judges the suite {whole.suite.name} as a whole, and now sees it in parts; "
            "`split: none` gives its verdict"
        )
    unstable = _unstable_files(launcher, collection) if _splits_files(whole) else set()
    return CollectedSuite(_split(whole, collection, earlier, unstable), complete=True)


def _splits_files(whole: Unit) -> bool:
    return whole.suite.split in ("test", "time")


def _unstable_files(launcher: UnitLauncher, collection: _Collection) -> set[str]:
    """Return the files in which an id may mean another test in another process."""
    if all(identity == PLAIN for rank in collection.identities for identity in rank.values()):
        return set()
    again = _collect(launcher).identities or [{} for _ in collection.identities]
    unstable = {
        test
        for first, second in zip(collection.identities, again, strict=True)
        for test, identity in first.items()
        if identity == UNKNOWN or second.get(test) != identity
    }
    files = {file for file, tests in collection.files.items() if unstable.intersection(tests)}
    for file in sorted(files):
        launcher.say(f"{file} runs whole, since its parameters may differ in another process")
    return files


def _split(
    whole: Unit, collection: _Collection, earlier: list[tuple[str, int, Case]], unstable: set[str]
) -> dict[Unit, CollectedUnit]:
    def identities(tests: list[str]) -> list[dict[str, str]]:
        ranks = collection.identities if _splits_files(whole) else []
        return [{test: rank.get(test, UNKNOWN) for test in tests} for rank in ranks]

    units: dict[Unit, CollectedUnit] = {}
    imports = _shared_imports(whole, collection)
    left_out = [file for file in collection.cases if file and not collection.files.get(file)]
    for file in sorted({*collection.files, *collection.cases}):
        tests, cases = collection.files.get(file, []), collection.cases.get(file, [])
        any_unit = CollectedUnit(
            left_out=left_out, conftests=collection.conftests, imports=imports.get(file, [])
        )
        if whole.suite.split == "test" and tests and file not in unstable:
            for test in tests:
                units[replace(whole, file=file, test=test)] = replace(
                    any_unit, tests=[test], identities=identities([test])
                )
            if cases:
                units[replace(whole, file=file)] = CollectedUnit(cases=cases)
        else:
            deselected = collection.dropped.get(file, [])
            units[replace(whole, file=file)] = replace(
                any_unit,
                tests=tests,
                dropped={test: collection.identities[0].get(test, UNKNOWN) for test in deselected},
                cases=cases,
                identities=identities(tests),
                divisible=file not in unstable,
            )
    units = units or {whole: CollectedUnit()}
    for file, rank, case in earlier:
        of_file = [unit for unit in units if unit.file == file]
        unit = of_file[-1] if of_file else next(iter(units))
        units[unit].earlier_errors.append((rank, case))
    return units


def _shared_imports(whole: Unit, collection: _Collection) -> dict[str, list[str]]:
    """Return for each file the modules that all files with the same large packages import."""
    alike = defaultdict(list)
    for file, names in collection.imports.items():
        alike[tuple(name for name in names if "." not in name)].append(file)
    shared: dict[str, list[str]] = {}
    for files in alike.values():
        tests = sum(len(collection.files.get(file, ())) for file in files)
        if (tests if _splits_files(whole) else len(files)) > 1:
            first, *others = (collection.imports[file] for file in files)
            common = set(first).intersection(*others)
            shared |= dict.fromkeys(files, [name for name in first if name in common])  # noqa: RUF024
    return shared


def _collect(launcher: UnitLauncher) -> _Collection:
    """Collect once, and again without each file that kills pytest, so that it hides no other."""
    collection = _Collection()
    left_out: list[str] = []
    timeouts = 0
    while True:
        job = replace(launcher.job, listing=True, identify=True, left_out=left_out)
        result = launcher.launch("listing the tests", job)
        if all(rank.tests_by_file is not None for rank in result.ranks):
            _add_cases(collection, launcher.unit, result)
            collection.complete = True
            # A test that only some rank has is kept, so that its unit shows the disagreement.
            for rank in result.ranks:
                for file, tests in (rank.tests_by_file or {}).items():
                    collection.files[file] = collection.files.get(file) or tests
            collection.identities = [rank.identities for rank in result.ranks]
            collection.dropped = result.ranks[0].dropped
            collection.conftests = result.ranks[0].conftests
            collection.imports = result.ranks[0].imports
            codes = {rank.exit_code for rank in result.ranks}
            collection.plugin_failed = not collection.failures and not codes <= {0, 5}
            return collection
        file, cases = collection_crash(launcher.unit, result)
        collection.cases[file] += cases
        timeouts += result.timed_out
        hopeless = len(left_out) >= _MOST_CRASHES or timeouts >= _MOST_TIMEOUTS
        if not file or file in left_out or hopeless or launcher.run.cancelled.is_set():
            _add_cases(collection, launcher.unit, result)
            return collection
        left_out.append(file)


def _add_cases(collection: _Collection, unit: Unit, result: LaunchResult) -> None:
    for rank in result.ranks:
        cases = collection_cases(rank, unit.own_id, unlogged=True)
        for report, case in zip(rank.collection, cases, strict=True):
            collection.cases[report.file].append((rank.number, case))
