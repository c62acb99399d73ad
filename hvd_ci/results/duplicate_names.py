"""Tell apart tests of different files that have one name and no class, as Jest's may.

Such a run carries its origin. The origin becomes its class name only where another test has the
same name, so every other test keeps its id.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from hvd_ci.results.model import CaseId, Outcome, Run, Unit

_FILE = re.compile(r"[^/\\]+\.[A-Za-z]{1,6}\Z")
_RANK = re.compile(r"[\W_]*(?<![a-z])rank[\W_]?[0-9]+[\])]?", re.IGNORECASE)
# What follows it in an origin tells suites of one name apart, and is never shown.
_MARK = " #hvd-ci:"
# A name's origins in one cell, each with its worst outcome.
_Origins = dict[str, Outcome]


def lacks_class(test: CaseId) -> bool:
    """By default jest-junit writes "CLASS NAME" for both, which leaves a space in front."""
    return not test.classname or (test.classname == test.name and test.name[0] == " ")


def classless(name: str) -> tuple[CaseId, ...]:
    """The ids that a test may have where it has no namesake."""
    return CaseId("", name), CaseId(name, name)


def label(origin: str) -> str:
    return origin.partition(_MARK)[0]


def suite_origin(name: str) -> str:
    """Ranks repeat the same tests."""
    return name if _FILE.search(name) else _RANK.sub("", name)


def mark_jest_suite(name: str, runs: Sequence[Run], seen: Counter[str]) -> Iterator[Run]:
    """A suite is a file, but is named after its first `describe`. So its tests identify it."""
    tests = repr(sorted(run.test for run in runs))
    origin = name + _MARK + hashlib.sha256(tests.encode()).hexdigest()[:8]
    seen[origin] += 1
    origin = name if _FILE.search(name) else f"{origin}.{seen[origin]}"
    return (run._replace(origin=origin) if run.origin == name else run for run in runs)


def tell_apart(units: list[Unit]) -> list[Unit]:
    """The runner's own units are left alone: pytest's ids hold the file already."""
    loose = [unit for unit in units if unit.record is None]
    classes = {
        (cell, name, origin): classname
        for name, cells in _with_several_origins(loose).items()
        if _are_different(cells.values())
        for cell, origins in cells.items()
        for origin, classname in _class_names(origins)
    }
    if not classes:
        return units

    def renamed(cell: str, runs: Iterable[Run]) -> Iterator[Run]:
        for run in runs:
            classname = classes.get((cell, run.test.name, run.origin))
            yield run._replace(test=CaseId(classname, run.test.name)) if classname else run

    return [
        replace(
            unit,
            sources=tuple(replace(s, runs=(*renamed(unit.cell, s.runs),)) for s in unit.sources),
            flaky=(*renamed(unit.cell, unit.flaky),),
        )
        if unit.record is None
        else unit
        for unit in units
    ]


def _with_several_origins(units: Sequence[Unit]) -> Mapping[str, Mapping[str, _Origins]]:
    def runs() -> Iterator[tuple[str, Run]]:
        return ((unit.cell, run) for unit in units for run in unit.runs if run.origin)

    first: dict[str, str] = {}
    names = {r.test.name for _, r in runs() if first.setdefault(r.test.name, r.origin) != r.origin}
    found: dict[str, dict[str, _Origins]] = {name: defaultdict(dict) for name in names}
    for cell, run in runs() if names else ():
        if run.test.name in names:
            origins = found[run.test.name][cell]
            origins[run.origin] = max(run.outcome, origins.get(run.origin, run.outcome))
    return found


def _are_different(cells: Iterable[_Origins]) -> bool:
    """Cells may name a suite after themselves, or keep a file elsewhere. Its name stays, though."""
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
    """Number equal labels from the worst outcome down, since Jest's order changes between runs."""
    seen: Counter[str] = Counter()
    for origin in sorted(origins, key=lambda origin: (-origins[origin], origin)):
        name = label(origin)
        seen[name] += 1
        yield origin, name if seen[name] == 1 else f"{name} ({seen[name]})"
