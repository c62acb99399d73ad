"""Work out what changed since a base run, within what this run was asked for."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from hvd_ci.matrix.expand.catalog import builtin_catalog
from hvd_ci.results.collect import Collection
from hvd_ci.results.duplicate_names import with_current_ids
from hvd_ci.results.model import CaseId, CellResult, Change, Comparison, Outcome, Pair, Snapshot
from hvd_ci.results.names import comparable
from hvd_ci.support.text import natural

_Outcomes = Mapping[CaseId, Outcome]


@dataclass(frozen=True)
class Scope:
    """What a run's filters left out."""

    # By cell, the suites that were not asked for.
    left_out: Mapping[str, set[str]]
    # Only some units or tests of a suite were asked for.
    narrowed: bool
    lacks_shards: bool

    @property
    def filtered(self) -> bool:
        return self.narrowed or bool(self.left_out)


def scope_of(collection: Collection) -> Scope:
    """Return the scope of all the runs together. The parts that CI jobs take may add up to all."""
    chosen = {
        (cell, suite)
        for run in collection.runs
        for cell, suites in run.chosen.items()
        for suite in suites
    }
    left_out: dict[str, set[str]] = {}
    for run in collection.runs:
        for cell, suites in run.left_out.items():
            if rest := {suite for suite in suites if (cell, suite) not in chosen}:
                left_out.setdefault(cell, set()).update(rest)
    shards = [(run.id, run.shard) for run in collection.runs if run.shard]
    lacking = any(
        len({other.index for name, other in shards if name == run}) < shard.count
        for run, shard in shards
    )
    narrowed = any(unit.record and unit.record.narrowed for unit in collection.units)
    return Scope(left_out, lacking or narrowed, lacking)


def overall(cells: Sequence[Snapshot]) -> _Outcomes:
    """Return each test's worst outcome in any cell."""
    return cells[0].outcomes if len(cells) == 1 else worst_of(cell.outcomes for cell in cells)


def worst_of(parts: Iterable[_Outcomes]) -> _Outcomes:
    outcomes: dict[CaseId, Outcome] = {}
    for part in parts:
        for test, outcome in part.items():
            if outcome >= outcomes.get(test, outcome):
                outcomes[test] = outcome
    return outcomes


def compare(cells: Sequence[CellResult], base: Sequence[Snapshot], scope: Scope) -> Comparison:
    """Return the tests that newly fail, newly skip, are gone or are fixed, and the pairs."""
    unselected = scope.left_out.keys() - {cell.name for cell in cells}
    base = with_current_ids([old for old in base if old.name not in unselected], cells)
    partners = pair_cells(cells, base)
    now = overall(cells)
    if scope.filtered:
        partners = {
            cell.name: _selected(partners[cell.name], cell, scope)
            for cell in cells
            if cell.name in partners
        }
        # Another producer's files name no cell, so only their tests say what was selected.
        loose = (old for old in base if not old.axes and old.name not in partners)
        base = [*partners.values(), *(replace(o, outcomes=_among(o.outcomes, now)) for o in loose)]
    paired = [(cell, partners[cell.name]) for cell in cells if cell.name in partners]
    before = overall(base)

    def changes(
        find: Callable[[_Outcomes, _Outcomes], set[CaseId]],
        pairs: Sequence[tuple[CellResult, Snapshot]],
        skips: bool = False,
    ) -> tuple[Change, ...]:
        def reason(cell: CellResult, test: CaseId) -> str:
            return cell.skip_reasons.get(test, "") if skips else ""

        everywhere = find(now, before)
        places: dict[CaseId, dict[str, str]] = {test: {} for test in everywhere}
        for cell, old in pairs:
            changed = find(cell.outcomes, old.outcomes)
            # A pass in one suite, or under one launcher, must not hide a skip in another.
            for suite in cell.suites.keys() & old.suites.keys() if skips else ():
                changed |= find(cell.suites[suite], old.suites[suite])
            for test in changed:
                places.setdefault(test, {})[cell.name] = reason(cell, test)
        for test in [test for test in everywhere if not places[test]]:
            for cell in cells:
                if test in cell.outcomes and cell.outcomes[test] is now[test]:
                    places[test][cell.name] = reason(cell, test)
        return tuple(Change(test, test in everywhere, places[test]) for test in sorted(places))

    fixed = _fixed(paired, base, now)
    mended = {change.test for change in fixed}
    # A plain folder may be a shard, and tests move between shards.
    removed = changes(_removed, [(cell, old) for cell, old in paired if cell.axes])
    taken = {old.name for old in partners.values()}
    return Comparison(
        newly_failed=changes(_newly_failed, paired),
        newly_skipped=changes(_newly_skipped, paired, skips=True),
        removed=tuple(each for each in removed if each.test.classname or each.test not in mended),
        fixed=fixed,
        pairs={cell.name: Pair(cell.name, old.name, _versions(cell, old)) for cell, old in paired},
        new_cells=tuple(cell.name for cell in cells if cell.name and cell.name not in partners),
        gone_cells=tuple(old.name for old in base if old.name and old.name not in taken),
    )


def _selected(old: Snapshot, cell: Snapshot, scope: Scope) -> Snapshot:
    """Return the part of a base's cell that a filtered run was asked for."""
    if not scope.narrowed and cell.name not in scope.left_out:
        return old
    suites = {
        name: _among(tests, cell.suites[name]) if scope.narrowed else tests
        for name, tests in old.suites.items()
        if name in cell.suites
    }
    outcomes = worst_of(suites.values()) if old.suites else _among(old.outcomes, cell.outcomes)
    return replace(old, outcomes=outcomes, suites=suites)


def _among(before: _Outcomes, now: _Outcomes) -> _Outcomes:
    """Keep the tests that are still there. A module that now skips itself stands for its tests."""
    modules = tuple(f"{test.name}." for test in now if not test.classname)
    collected = _passing(now)
    return {
        test: outcome
        for test, outcome in before.items()
        if test in now
        or f"{test.classname}.".startswith(modules)
        or (outcome.bad and test in collected)
    }


def _newly_failed(now: _Outcomes, before: _Outcomes) -> set[CaseId]:
    return {test for test in _failing(now) if not before.get(test, Outcome.PASSED).bad}


def _newly_skipped(now: _Outcomes, before: _Outcomes) -> set[CaseId]:
    skipped = {test for test, outcome in now.items() if outcome is Outcome.SKIPPED}
    newly = {test for test in skipped if before.get(test, Outcome.SKIPPED) > Outcome.SKIPPED}
    # pytest reports a module that skips itself as one case, in place of all its tests.
    if modules := {test for test in skipped if not test.classname and test not in before}:
        ran = {f"{test.classname}." for test in before if before[test] > Outcome.SKIPPED}
        for module in modules:
            if any(classname.startswith(f"{module.name}.") for classname in ran):
                newly.add(module)
    return newly


def _removed(now: _Outcomes, before: _Outcomes) -> set[CaseId]:
    return before.keys() - now.keys()


def _fixed(
    paired: Sequence[tuple[CellResult, Snapshot]], base: Sequence[Snapshot], now: _Outcomes
) -> tuple[Change, ...]:
    """Return the tests that pass where they failed. A pass elsewhere shows nothing."""
    places: dict[CaseId, dict[str, str]] = defaultdict(dict)
    for cell, old in paired:
        if tests := _failing(old.outcomes):
            tests &= _passing(cell.outcomes)
            for suite, before in old.suites.items() if cell.suites else ():
                tests -= _failing(before) - _passing(cell.suites.get(suite, {}))
            for test in tests:
                places[test][cell.name] = ""
    if loose := _failing(worst_of(old.outcomes for old in base if not old.axes)):
        for test in loose & _passing(now):
            places.setdefault(test, {})
    failing = _failing(now)
    return tuple(Change(test, test not in failing, places[test]) for test in sorted(places))


def _failing(outcomes: _Outcomes) -> set[CaseId]:
    return {test for test, outcome in outcomes.items() if outcome >= Outcome.FAILED}


def _passing(outcomes: _Outcomes) -> set[CaseId]:
    """Return the tests that pass, and the modules that were collected, which have no case then."""
    classes = {test.classname for test in outcomes}
    modules = {
        CaseId("", name.rsplit(".", up)[0]) for name in classes for up in range(name.count(".") + 1)
    }
    passed = {test for test, outcome in outcomes.items() if outcome is Outcome.PASSED}
    return passed | (modules - outcomes.keys())


def pair_cells(cells: Sequence[Snapshot], base: Sequence[Snapshot]) -> dict[str, Snapshot]:
    """Pair by name, then each cell that is left with the nearest one that differs in versions."""
    unpaired = {old.name: old for old in base}
    partners = {cell.name: unpaired.pop(cell.name) for cell in cells if cell.name in unpaired}
    kinds: dict[object, tuple[list[Snapshot], list[Snapshot]]] = defaultdict(lambda: ([], []))
    for cell in sorted(cells, key=lambda cell: natural(cell.name)):
        if cell.name not in partners:
            kinds[_kind(cell)][0].append(cell)
    for cell in sorted(unpaired.values(), key=lambda cell: natural(cell.name)):
        kinds[_kind(cell)][1].append(cell)
    for new, old in kinds.values():
        axes = {cell.name: comparable(cell.axes) for cell in new}
        old_axes = {cell.name: comparable(cell.axes) for cell in old}
        # Among equally near cells, the oldest goes with the oldest.
        candidates = sorted(
            (len(_changed(axes[cell.name], old_axes[other.name])), abs(here - there), here, there)
            for here, cell in enumerate(new)
            for there, other in enumerate(old)
        )
        for _, _, here, there in candidates:
            if new[here].name not in partners and old[there].name in unpaired:
                partners[new[here].name] = unpaired.pop(old[there].name)
    return partners


def _kind(cell: Snapshot) -> object:
    """Return what a version bump leaves as it is. Only cells of one kind are paired."""
    if not cell.axes:
        return tuple(part for _, part in natural(cell.name) if not part.isdigit())
    kinds = builtin_catalog().kinds.items()
    served = [axis for axis, kind in kinds if kind.extension or kind.horovod_extra]
    present = [cell.axes.get(axis) is not None for axis in served]
    # Axes that were read from a service's name do not have Horovod's, though the cell has it.
    present.append(cell.axes.get("horovod", "") is not None)
    axes = comparable(cell.axes)
    return (axes.get("device"), axes.get("controller"), axes["resolution"], *present)


def _changed(
    now: Mapping[str, str | None], before: Mapping[str, str | None]
) -> dict[str, tuple[str | None, str | None]]:
    """Return the old and the new value of each name whose value differs."""
    versions = ((name, before.get(name), now.get(name)) for name in sorted({*now, *before}))
    return {name: (old, new) for name, old, new in versions if old != new}


def _versions(cell: Snapshot, old: Snapshot) -> dict[str, tuple[str | None, str | None]]:
    """Return the versions that changed, with axes first, since they are the likeliest cause."""
    packages = _changed(cell.packages, old.packages) if cell.packages and old.packages else {}
    axes = _changed(comparable(cell.axes), comparable(old.axes)) if cell.axes and old.axes else {}
    return {**axes, **{name: packages[name] for name in packages if name in cell.axes}, **packages}
