"""Keep what passed in a run, void what failed, and under `--reuse` take what is kept."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from hvd_ci.build.result import BuildResult
from hvd_ci.engines.protocol import ContainerEngine, Engine
from hvd_ci.matrix.model import Matrix
from hvd_ci.recipe.requirements import base_of
from hvd_ci.results import records
from hvd_ci.runner import coverage, data, inputs, pass_key, passes, project_files
from hvd_ci.runner.attempts import Conclusion
from hvd_ci.runner.cases import Case
from hvd_ci.runner.folder import ResultsFolder
from hvd_ci.runner.gpus import Gpu, kinds_of
from hvd_ci.runner.junit import write_junit
from hvd_ci.runner.launch import tail
from hvd_ci.runner.listed import Listed
from hvd_ci.runner.listing import Listing
from hvd_ci.runner.options import RunOptions
from hvd_ci.runner.passes import KeptListing, Measured, Pass
from hvd_ci.runner.project_files import Statuses
from hvd_ci.runner.units import Unit
from hvd_ci.support import progress
from hvd_ci.support.errors import HvdCiError
from hvd_ci.support.files import GUEST

# Looking over a suite's files again takes at most one part in this many of the run's time.
_PATIENCE = 20


@dataclass(frozen=True)
class Earlier:
    """A unit's result, whose files have been put into its folder."""

    conclusion: Conclusion
    gpus: list[str]
    started: float
    finished: float


@dataclass
class _Keyed:
    """One suite in one cell, and its files as they were when the key was made."""

    key: str
    unit: Unit
    files: Statuses
    # Each with its key. They are stored once the files are seen to be untouched.
    waiting: list[tuple[str, Pass | KeptListing]] = field(default_factory=list)
    next_look: float = 0
    spoilt: bool = False


class Reuse:
    def __init__(
        self, matrix: Matrix, engine: Engine, options: RunOptions, folder: ResultsFolder
    ) -> None:
        self._matrix = matrix
        self._engine = engine
        self._options = options
        self._folder = folder
        self._contents = project_files.Contents()
        self._keyed: dict[tuple[str, str], _Keyed] = {}
        self._storing = threading.Lock()
        self._said: set[str] = set()
        self._picked = [options.keyword or "", *sorted(options.tests)]
        self._places = [str(matrix.root.resolve()), str(GUEST)]

    def make_keys(self, build: BuildResult, units: Sequence[Unit], gpus: Sequence[Gpu]) -> None:
        """Before any of a cell's units starts."""
        project = inputs.Inputs(self._matrix, self._options.results)
        kinds = kinds_of(gpus) if any(unit.gpus for unit in units) else []
        image = [self._engine.name, str(build.key or build.image)]
        if units and isinstance(self._engine, ContainerEngine):
            image += self._engine.foundation(str(build.image), base_of(build.cell))
        for unit in {unit.suite_label: unit for unit in units}.values():
            files, folders = project.of(unit), self._data_of(unit)
            key = pass_key.suite_key(
                unit,
                image=" ".join(image),
                files=self._contents.digest(files, self._matrix.root.resolve()),
                data=[
                    each.sha256 or self._contents.digest(found, top)
                    for each, (top, found) in zip(unit.suite.data, folders, strict=True)
                ],
                gpus=kinds if unit.gpus else [],
                inherits=not isinstance(self._engine, ContainerEngine),
            )
            self._keyed[unit.cell.name, unit.suite_label] = _Keyed(key, unit, _all(files, folders))

    def earlier_listing(self, whole: Unit, may_join: bool) -> Listing | None:
        key = self._listing_key(whole, may_join)
        kept = passes.read(key).listing if self._options.reuse else None
        if not kept or not self._fits(kept.coverage):
            return None
        passes.mark_used(key)
        self._restore_coverage(whole, kept.coverage)
        listed = replace(whole, unlisted=False)
        units = {replace(listed, file=file, test=test): it for file, test, it in kept.units}
        return Listing(units, complete=True)

    def note_listing(self, whole: Unit, may_join: bool, listing: Listing) -> None:
        key = self._listing_key(whole, may_join)
        if not listing.complete or any(it and it.troubled for it in listing.units.values()):
            self._void(key)
            return
        units = [(unit.file, unit.test, listed) for unit, listed in listing.units.items()]
        with self._guarded():
            self._keep(whole, key, KeptListing(units=units, coverage=self._measured(whole)))

    def earlier(self, unit: Unit, listed: Listed | None) -> Earlier | None:
        if not self._options.reuse or (listed and listed.troubled):
            return None
        key, tests = self._key(unit), _given(unit, listed)
        kept = passes.read(key).passes
        usable = [
            each for each in kept if each.picked == self._picked and self._fits(each.coverage)
        ]
        if not (taken := _covering(usable, tests)):
            return None
        passes.mark_used(key)
        return self._restore(unit, taken)

    def note(
        self, unit: Unit, listed: Listed | None, conclusion: Conclusion, record: records.UnitRecord
    ) -> None:
        key, tests = self._key(unit), _given(unit, listed)
        if not conclusion.flawless:
            # Being interrupted is no failure, but what had failed by then is.
            if conclusion.stumbled or not conclusion.cancelled:
                self._void(key, tests if unit.part else ())
        elif not listed or listed.tests:  # Otherwise nothing was launched.
            with self._guarded():
                new = Pass(
                    picked=self._picked,
                    tests=tests,
                    by_rank=[list(cases) for cases in conclusion.by_rank],
                    empty=conclusion.empty,
                    log=tail(self._folder.unit(unit) / records.UNIT_LOG).encode(),
                    coverage=self._measured(unit),
                    gpus=record.gpus,
                    started=record.started,
                    finished=record.finished,
                )
                self._keep(unit, key, new)

    def close(self) -> None:
        for keyed in self._keyed.values():
            with self._storing, self._guarded():
                self._store(keyed)

    def _key(self, unit: Unit) -> str:
        return pass_key.unit_key(self._keyed[unit.cell.name, unit.suite_label].key, unit)

    def _listing_key(self, whole: Unit, may_join: bool) -> str:
        of_suite = self._keyed[whole.cell.name, whole.suite_label].key
        return pass_key.listing_key(of_suite, whole, self._options.keyword, may_join)

    def _data_of(self, unit: Unit) -> list[tuple[Path, Statuses]]:
        """For each entry, its source and the files in it. A download has its hash instead."""
        found = []
        for each in unit.suite.data:
            top = data.source_of(self._matrix, each)
            paths = project_files.walk(str(top), everything=True) if each.folder else ()
            found.append((top, project_files.statuses(paths)))
        return found

    def _keep(self, unit: Unit, key: str, new: Pass | KeptListing) -> None:
        keyed = self._keyed[unit.cell.name, unit.suite_label]
        with self._storing:
            keyed.waiting.append((key, new))
            if time.monotonic() >= keyed.next_look:
                self._store(keyed)

    def _store(self, keyed: _Keyed) -> None:
        waiting, keyed.waiting = keyed.waiting, []
        if not waiting or keyed.spoilt:
            return
        unit, began = keyed.unit, time.monotonic()
        files = inputs.Inputs(self._matrix, self._options.results).of(unit)
        touched = project_files.first_touched(keyed.files, _all(files, self._data_of(unit)))
        keyed.next_look = began + _PATIENCE * (time.monotonic() - began)
        if not touched:
            for key, new in waiting:
                passes.add(key, new)
            return
        keyed.spoilt = True
        if self._options.reuse:
            self._warn(
                f"{touched.removeprefix(f'{self._places[0]}/')} changed during the run, so no more "
                f"passes of the suite {unit.suite.name} are kept. If a test writes it, have git "
                "ignore it, or leave it out of the suite's `inputs`"
            )

    def _void(self, key: str, tests: Sequence[str] = ()) -> None:
        with self._guarded():
            passes.void(key, tests)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """A full disk, or a test id that is not Unicode, must not fail this run."""
        try:
            yield
        except (OSError, ValueError, HvdCiError) as error:
            self._warn(f"the passes kept for --reuse cannot be brought up to date: {error}")

    def _warn(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            progress.warn(text)

    def _measured(self, unit: Unit) -> Measured | None:
        folder = coverage.folder_for(self._folder.cell(unit.cell.name), unit.suite)
        if parts := [path.read_bytes() for path in coverage.parts_of(unit, folder)]:
            return Measured(places=self._places, settings=folder.settings.read_bytes(), parts=parts)
        return None

    def _fits(self, measured: Measured | None) -> bool:
        return not measured or measured.places == self._places

    def _restore_coverage(self, unit: Unit, measured: Measured | None) -> None:
        if measured:
            folder = coverage.folder_for(self._folder.cell(unit.cell.name), unit.suite)
            coverage.put_back(unit, folder, measured.settings, measured.parts)

    def _restore(self, unit: Unit, taken: Sequence[tuple[Pass, list[list[Case]]]]) -> Earlier:
        folder, oldest = self._folder.unit(unit), taken[-1][0]
        ranks = range(unit.reporting_ranks)
        by_rank = tuple(tuple(case for _, cases in taken for case in cases[rank]) for rank in ranks)
        for rank, cases in enumerate(by_rank):
            write_junit(folder / f"attempt-1/rank-{rank}.xml", cases, unit.class_prefix)
        with (folder / records.UNIT_LOG).open("wb") as log:
            for each, _ in taken:
                title = f"==> reused; the end of its log of {records.moment(each.finished)}\n"
                log.write(title.encode() + each.log + b"\n")
                self._restore_coverage(unit, each.coverage)
        passed = any(case.outcome == "passed" for cases in by_rank for case in cases)
        conclusion = Conclusion(empty=oldest.empty, all_skipped=not passed, by_rank=by_rank)
        # As long as it would take to run, since later runs are balanced by that.
        more = sum(c.seconds for c in by_rank[0]) - sum(c.seconds for c in oldest.by_rank[0])
        return Earlier(conclusion, oldest.gpus, oldest.started - more, oldest.finished)


def _all(files: Statuses, folders: Sequence[tuple[Path, Statuses]]) -> Statuses:
    return files | {path: status for _, found in folders for path, status in found.items()}


def _given(unit: Unit, listed: Listed | None) -> list[str]:
    return sorted(listed.tests) if listed and unit.suite.split == "time" else []


def _covering(kept: Sequence[Pass], tests: list[str]) -> list[tuple[Pass, list[list[Case]]]]:
    """Passes that together hold each test once, each with its cases of those tests, by rank."""
    if same := next((each for each in kept if each.tests == tests), None):
        return [(same, same.by_rank)]
    taken, left = [], set(tests)
    for each in kept:
        if not each.empty and (held := left & {case.test for case in each.by_rank[0]}):
            taken.append((each, [[c for c in cases if c.test in held] for cases in each.by_rank]))
            left -= held
    return [] if left else taken
