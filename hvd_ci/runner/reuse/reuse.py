"""Store what passed in a run, void what failed, and under `--reuse` take what is stored."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from operator import or_

from hvd_ci.build.result import BuildResult
from hvd_ci.engines.protocol import Mount
from hvd_ci.guest.tracing.states import OF_WHEEL
from hvd_ci.matrix.model import Suite
from hvd_ci.results.model import Outcome
from hvd_ci.results.records import iso_time
from hvd_ci.runner.context import RunContext
from hvd_ci.runner.gpu.devices import Gpu
from hvd_ci.runner.launch.secret_env import mask_for
from hvd_ci.runner.launch.watch import tail
from hvd_ci.runner.model import Case, UnitResult
from hvd_ci.runner.plan.collected import CollectedSuite, CollectedUnit
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.reuse import store
from hvd_ci.runner.reuse.key import WheelContents, collection_key, suite_key, unit_key
from hvd_ci.runner.reuse.reads import CurrentFiles, PathStates, Reads, relative
from hvd_ci.runner.reuse.store import StoredCollection, StoredCoverage, StoredPass
from hvd_ci.support import progress
from hvd_ci.support.errors import HvdCiError
from hvd_ci.support.files import GUEST
from hvd_ci.support.text import printable

# Stored passes, each with those of its cases that are taken, by rank.
_Taken = list[tuple[StoredPass, Sequence[Sequence[Case]]]]


class Reuse:
    def __init__(self, run: RunContext, data_of: Callable[[Suite], Sequence[Mount]]) -> None:
        self._run = run
        self._data_of = data_of
        self._root = run.matrix.root.resolve()
        self._current = CurrentFiles(self._root, run.files)
        # By cell and suite. A suite that has none stores nothing and takes nothing.
        self._keys: dict[tuple[str, str], str] = {}
        self._wheels: dict[tuple[str, str], Mapping[str, str]] = {}
        self._warnings: set[str] = set()
        self._coverage_folders = [str(self._root), str(GUEST)]

    def make_key(
        self, build: BuildResult, unit: Unit, gpus: Sequence[Gpu], wheels: WheelContents
    ) -> None:
        """Make the key of the unit's suite in its cell. Call it before any such unit starts."""
        if (name := (unit.cell.name, unit.suite_label)) not in self._keys:
            self._wheels[name] = wheels.files
            self._keys[name] = suite_key(
                self._run, build, unit, gpus, wheels.outline, self._current
            )

    def take_collection(self, whole: Unit) -> CollectedSuite | None:
        """Return the suite's stored collection, if nothing that it read has changed."""
        if not (self._run.options.reuse and (key := self._collection_key(whole))):
            return None
        candidates = store.read(key).collections
        stored = next((each for each in candidates if not self._why_stale(whole, each)), None)
        if not stored:
            return None
        store.mark_used(key)
        self._restore_coverage(whole, stored.coverage)
        units = {
            replace(whole, uncollected=False, file=file, test=test): collected
            for file, test, collected in stored.units
        }
        return CollectedSuite(units, complete=True)

    def store_collection(self, whole: Unit, suite: CollectedSuite, reads: Sequence[Reads]) -> None:
        """Store a collection in which nothing failed. Any other voids the stored ones."""
        if not (key := self._collection_key(whole)):
            return
        with self._warning_on_error():
            if not suite.complete or any(each.had_failure for each in suite.units.values()):
                store.void(key)
            elif (states := self._states_read(whole, reads)) is not None:
                units = [(unit.file, unit.test, each) for unit, each in suite.units.items()]
                coverage = self._coverage_of(whole)
                store.add(key, StoredCollection(units=units, coverage=coverage, reads=states))

    def take_pass(self, unit: Unit, collected: CollectedUnit | None) -> UnitResult | None:
        """Put the unit's stored pass into the results folder and return it, if one still holds."""
        key = self._unit_key(unit, collected)
        if not (key and self._run.options.reuse) or (collected and collected.had_failure):
            return None
        picked = self._picked(unit)
        passes = [each for each in store.read(key).passes if each.picked == picked]
        changes = [self._why_stale(unit, each) for each in passes]
        usable = [each for each, change in zip(passes, changes, strict=True) if not change]
        if not (taken := _covering(usable, _tests_given(unit, collected))):
            if changes and changes[0]:
                progress.step(unit.cell.name, f"{unit.title}: runs again, as {changes[0]}")
            return None
        store.mark_used(key)
        return self._restore(unit, taken)

    def store_result(
        self,
        unit: Unit,
        collected: CollectedUnit | None,
        result: UnitResult,
        reads: Sequence[Reads],
    ) -> None:
        """Store a result in which nothing failed. A failure voids the stored passes."""
        if not (key := self._unit_key(unit, collected)):
            return
        tests = _tests_given(unit, collected)
        with self._warning_on_error():
            if not result.passed_first_try:
                # Being interrupted is no failure, but what had failed by then is.
                if result.had_failure or not result.cancelled:
                    store.void(key, tests if unit.part else ())
            elif reads and (states := self._states_read(unit, reads)) is not None:
                new = StoredPass(
                    picked=self._picked(unit),
                    tests=tests,
                    result=result,
                    log=tail(self._run.folder.log(unit)).encode(),
                    coverage=self._coverage_of(unit),
                    reads=states,
                )
                store.add(key, new)

    def _picked(self, unit: Unit) -> list[str]:
        options = self._run.options
        return [options.keyword or "", *sorted(options.tests or unit.failed)]

    def _unit_key(self, unit: Unit, collected: CollectedUnit | None) -> str | None:
        of_suite = self._keys.get((unit.cell.name, unit.suite_label))
        return of_suite and unit_key(of_suite, unit, collected)

    def _collection_key(self, whole: Unit) -> str | None:
        of_suite = self._keys.get((whole.cell.name, whole.suite_label))
        return of_suite and collection_key(of_suite, whole, self._run.options.keyword)

    def _states_read(self, unit: Unit, reads: Sequence[Reads]) -> PathStates | None:
        """Return what the unit's launches read, or None if they may have read more."""
        read: Reads = reduce(or_, reads)
        gap, mask = read.gap, mask_for(unit.suite)
        if mask and not gap:
            # A test may name a file after a passed value, and the cache must not hold that.
            paths = "\n".join(path for paths in read.states.values() for path in paths)
            if mask(paths) != paths:
                gap = "a path that it used holds a passed value"
        if not gap:
            files = self._wheels[unit.cell.name, unit.suite_label]
            of_wheel = {name: files[name] for name in read.states.get(OF_WHEEL, ())}
            return relative(read.states, self._run.files, self._root) | {OF_WHEEL: of_wheel}
        if self._run.options.reuse:
            progress.step(unit.cell.name, f"{unit.title}: cannot be reused, as {mask(gap)}")
        return None

    def _why_stale(self, unit: Unit, stored: StoredPass | StoredCollection) -> str | None:
        if stored.coverage and stored.coverage.folders != self._coverage_folders:
            return "its coverage was measured in another folder"
        path = self._current.first_change(stored.reads, self._data_of(unit.suite))
        if path:
            return f"{printable(os.path.normpath(path))} has changed"
        files, read = self._wheels[unit.cell.name, unit.suite_label], stored.reads.get(OF_WHEEL, {})
        name = next((name for name in read if files.get(name) != read[name]), None)
        return name and f"{printable(name)} has changed in the project's wheel"

    @contextmanager
    def _warning_on_error(self) -> Iterator[None]:
        """Keep a full disk, or a test id that is not Unicode, from failing this run."""
        try:
            yield
        except (OSError, ValueError, HvdCiError) as error:
            warning = f"the passes kept for --reuse cannot be brought up to date: {error}"
            if warning not in self._warnings:
                self._warnings.add(warning)
                progress.warn(warning)

    def _coverage_of(self, unit: Unit) -> StoredCoverage | None:
        if parts := [path.read_bytes() for path in self._run.folder.coverage_parts(unit)]:
            settings = self._run.folder.coverage(unit).settings.read_bytes()
            return StoredCoverage(folders=self._coverage_folders, settings=settings, parts=parts)
        return None

    def _restore_coverage(self, unit: Unit, stored: StoredCoverage | None) -> None:
        if stored:
            self._run.folder.write_coverage(unit, stored.settings, stored.parts)

    def _restore(self, unit: Unit, taken: _Taken) -> UnitResult:
        folder, oldest = self._run.folder, taken[-1][0].result
        ranks = range(unit.reporting_ranks)
        by_rank = tuple(tuple(case for _, cases in taken for case in cases[rank]) for rank in ranks)
        folder.write_attempt(unit, 1, by_rank)
        with folder.log(unit).open("wb") as log:
            for each, _ in taken:
                title = f"==> reused; the end of its log of {iso_time(each.result.finished)}\n"
                log.write(title.encode() + each.log + b"\n")
                self._restore_coverage(unit, each.coverage)
        passed = any(case.outcome is Outcome.PASSED for cases in by_rank for case in cases)
        # It lasts as long as it would take to run, since later runs are balanced by that.
        more = sum(c.seconds for c in by_rank[0]) - sum(c.seconds for c in oldest.by_rank[0])
        started = oldest.started - more
        return replace(
            oldest, all_skipped=not passed, by_rank=by_rank, started=started, reused=True
        )


def _tests_given(unit: Unit, collected: CollectedUnit | None) -> list[str]:
    return sorted(collected.tests) if collected and unit.suite.split == "time" else []


def _covering(kept: Sequence[StoredPass], tests: list[str]) -> _Taken:
    """Return passes that together hold each test once, or none if a test has no pass."""
    if same := next((each for each in kept if each.tests == tests), None):
        return [(same, same.result.by_rank)]
    taken: _Taken = []
    left = set(tests)
    for each in kept:
        by_rank = each.result.by_rank
        if not each.result.empty and (held := left & {case.test for case in by_rank[0]}):
            taken.append((each, [[c for c in cases if c.test in held] for cases in by_rank]))
            left -= held
    return [] if left else taken
