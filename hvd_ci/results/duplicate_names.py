"""Tell apart tests of different files that have one name and no class, as Jest's may.

Such a run carries its origin, which is its file or suite. The origin becomes its class name only
where another test has the same name, so every other test keeps its id.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from hvd_ci.results.model import (
    CaseId,
    CellResult,
    Outcome,
    ReportedUnit,
    Run,
    Snapshot,
    outcomes_of,
)

_FILE = re.compile(r"[^/\\]+\.[A-Za-z]{1,6}\Z")
_RANK = re.compile(r"[\W_]*(?<![a-z])rank[\W_]?[0-9]+[\])]?", re.IGNORECASE)
# What follows this in an origin tells suites of one name apart, and is never shown.
_MARK = " #hvd-ci:"
# The origins of one name in one cell, each with its worst outcome.
_Origins = dict[str, Outcome]


def lacks_class(test: CaseId) -> bool:
    """Return whether a test has no class name of its own."""
    # By default jest-junit writes "CLASS NAME" for both, which leaves a space in front.
    return not test.classname or (test.classname == test.name and test.name[0] == " ")


def suite_origin(name: str) -> str:
    """Return a suite's name without its rank, since ranks repeat the same tests."""
    return name if _FILE.search(name) else _RANK.sub("", name)


def mark_jest_suite(name: str, runs: Sequence[Run], seen: Counter[str]) -> Iterator[Run]:
    """Identify a Jest suite by its tests. It is a file, but is named after its first `describe`."""
    # https://github.com/jest-community/jest-junit/issues/130
    tests = repr(sorted(run.test for run in runs))
    origin = name + _MARK + hashlib.sha256(tests.encode()).hexdigest()[:8]
    seen[origin] += 1
    origin = name if _FILE.search(name) else f"{origin}.{seen[origin]}"
    return (run._replace(origin=origin) if run.origin == name else run for run in runs)


def tell_apart(units: list[ReportedUnit]) -> list[ReportedUnit]:
    """Give a class name to each test of another producer that shares its name with another."""
    # The runner's own units need none: pytest's ids hold the file already.
    duplicates = _duplicates([unit for unit in units if unit.record is None])
    classes = {
        (cell, name, origin): classname
        for name, cells in duplicates.items()
        if _are_different(cells.values())
        for cell, origins in cells.items()
        for origin, classname in _class_names(origins)
    }

    def renamed(cell: str, runs: Iterable[Run]) -> Iterator[Run]:
        for run in runs:
            classname = classes.get((cell, run.test.name, run.origin))
            yield run._replace(test=CaseId(classname, run.test.name)) if classname else run

    def with_classes(unit: ReportedUnit) -> ReportedUnit:
        sources = tuple(replace(s, runs=tuple(renamed(unit.cell, s.runs))) for s in unit.sources)
        return replace(unit, sources=sources, flaky=tuple(renamed(unit.cell, unit.flaky)))

    return [with_classes(unit) if classes and unit.record is None else unit for unit in units]


def _runs_with_origin(units: Iterable[ReportedUnit]) -> Iterator[tuple[str, Run]]:
    return ((unit.cell, run) for unit in units for run in unit.runs if run.origin)


def _duplicates(units: Sequence[ReportedUnit]) -> Mapping[str, Mapping[str, _Origins]]:
    """Return, for each name that has several origins, its origins in each cell."""
    first: dict[str, str] = {}
    duplicates: dict[str, dict[str, _Origins]] = {}
    for _, run in _runs_with_origin(units):
        if first.setdefault(run.test.name, run.origin) != run.origin:
            duplicates[run.test.name] = defaultdict(dict)
    for cell, run in _runs_with_origin(units if duplicates else ()):
        if run.test.name in duplicates:
            origins = duplicates[run.test.name][cell]
            origins[run.origin] = max(run.outcome, origins.get(run.origin, run.outcome))
    return duplicates


def _are_different(cells: Iterable[_Origins]) -> bool:
    """Return whether a name's origins are several tests, and not one that cells label apart."""
    # Cells may name a suite after themselves, or keep a file in another folder.
    files, titles, contents = set(), set(), set()
    for origins in cells:
        if len(origins) > 1:
            return True
        title, marked, content = next(iter(origins)).partition(_MARK)
        if marked:
            titles.add(title)
            contents.add(content)
        elif file := _FILE.search(title):
            files.add(file[0])
    return len(files) > 1 or min(len(titles), len(contents)) > 1


def _class_names(origins: _Origins) -> Iterator[tuple[str, str]]:
    """Number equal titles from the worst outcome down, since Jest's order changes between runs."""
    seen: Counter[str] = Counter()
    for origin in sorted(origins, key=lambda origin: (-origins[origin], origin)):
        title = origin.partition(_MARK)[0]
        seen[title] += 1
        yield origin, title if seen[title] == 1 else f"{title} ({seen[title]})"


def with_current_ids(base: Sequence[Snapshot], cells: Sequence[CellResult]) -> Sequence[Snapshot]:
    """Give a base's tests the ids that they have now, where one has gained or lost a duplicate."""
    duplicates: dict[str, list[Run]] = defaultdict(list)
    current_ids: dict[CaseId, CaseId] = {}
    for cell in cells:
        for _, run in _runs_with_origin(cell.units):
            with_class = CaseId(run.origin.partition(_MARK)[0], run.test.name)
            if not lacks_class(run.test):
                duplicates[run.test.name].append(run)
            elif with_class not in cell.outcomes and any(with_class in c.outcomes for c in base):
                current_ids[with_class] = run.test
    by_cell = {cell.name: cell.outcomes for cell in cells}

    def updated(old: Snapshot) -> Snapshot:
        outcomes = {current_ids.get(test, test): each for test, each in old.outcomes.items()}
        in_cell = by_cell.get(old.name, {})
        for name, runs in duplicates.items():
            for shared in (CaseId("", name), CaseId(name, name)):
                if shared in outcomes:
                    now = {run.test: in_cell[run.test] for run in runs if run.test in in_cell}
                    for test, outcome in _split(outcomes.pop(shared), now or outcomes_of(runs)):
                        outcomes.setdefault(test, outcome)
        return replace(old, outcomes=outcomes)

    return [updated(old) for old in base] if duplicates or current_ids else base


def _split(worst: Outcome, now: Mapping[CaseId, Outcome]) -> Iterator[tuple[CaseId, Outcome]]:
    """Yield the earlier outcomes of tests that the base counted as one, with their worst."""
    # While one of them still runs, another's skip may be an old one.
    some_ran = max(now.values()) > Outcome.SKIPPED
    for test, outcome in now.items():
        yield test, outcome if some_ran and outcome is Outcome.SKIPPED else worst
