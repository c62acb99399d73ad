"""Keep what passed in a run, void what failed, and under `--reuse` take what is kept."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from hvd_ci.build.result import BuildResult
from hvd_ci.engines.protocol import ContainerEngine, Engine
from hvd_ci.guest.tracing.states import CONTENT
from hvd_ci.matrix.model import Matrix
from hvd_ci.results import records
from hvd_ci.runner.execute import coverage
from hvd_ci.runner.execute.collect import Listing
from hvd_ci.runner.execute.launcher import UnitLauncher
from hvd_ci.runner.execute.retries import Conclusion
from hvd_ci.runner.execute.suite_resources import Supplier
from hvd_ci.runner.gpu.devices import Gpu, kinds_of
from hvd_ci.runner.launch.cases import Case
from hvd_ci.runner.launch.junit import write_junit
from hvd_ci.runner.launch.secret_env import mask_for
from hvd_ci.runner.launch.watch import tail
from hvd_ci.runner.plan.collected import Listed
from hvd_ci.runner.plan.options import RunOptions
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.project import inputs
from hvd_ci.runner.project.folders import ProjectFiles
from hvd_ci.runner.record.results_folder import ResultsFolder
from hvd_ci.runner.reuse import key as pass_key
from hvd_ci.runner.reuse import reads, store
from hvd_ci.runner.reuse.reads import Found, Present, Reads
from hvd_ci.runner.reuse.store import KeptListing, Measured, Pass
from hvd_ci.spec.requirements import base_of
from hvd_ci.support import digests, progress
from hvd_ci.support.errors import HvdCiError
from hvd_ci.support.files import GUEST
from hvd_ci.support.text import printable


@dataclass(frozen=True)
class Earlier:
    """A unit's result, whose files have been put into its folder."""

    conclusion: Conclusion
    gpus: list[str]
    started: float
    finished: float


class Reuse:
    def __init__(
        self,
        matrix: Matrix,
        engine: Engine,
        options: RunOptions,
        folder: ResultsFolder,
        files: ProjectFiles,
        supplier: Supplier,
    ) -> None:
        self._matrix = matrix
        self._engine = engine
        self._options = options
        self._folder = folder
        self._files = files
        self._supplier = supplier
        self._root = matrix.root.resolve()
        self._present = Present(self._root, files)
        # By cell and suite. A suite that has none stores nothing and takes nothing.
        self._keys: dict[tuple[str, str], str] = {}
        self._said: set[str] = set()
        self._picked = [options.keyword or "", *sorted(options.tests)]
        self._places = [str(self._root), str(GUEST)]

    def make_key(self, build: BuildResult, unit: Unit, gpus: Sequence[Gpu], wheels: str) -> None:
        """Before any unit of its suite starts in its cell."""
        if (unit.cell.name, unit.suite_label) in self._keys:
            return
        image = [self._engine.name, str(build.key or build.image)]
        folders = [os.path.relpath(folder, self._root) for folder in self._files.folders]
        if isinstance(self._engine, ContainerEngine):
            image += self._engine.base_layers_of(str(build.image), base_of(build.cell))
        else:  # It has read what lies above the project, too.
            folders.append(str(self._root))
        paths = inputs.files_of(self._matrix, unit.suite)
        found = {
            os.path.relpath(path, self._root): self._present.state(CONTENT, path)
            for path in paths
            if not self._files.ours.match(path)
        }
        self._keys[unit.cell.name, unit.suite_label] = pass_key.suite_key(
            unit,
            image=image,
            folders=folders if unit.uses_project else [],
            wheels=wheels,
            inputs=digests.of_json(sorted(found.items())),
            gpus=kinds_of(gpus) if unit.gpus else [],
        )

    def earlier_listing(self, whole: Unit) -> Listing | None:
        if not (self._options.reuse and (key := self._listing_key(whole))):
            return None
        kept = next((it for it in store.read(key).listings if not self._change(whole, it)), None)
        if not kept:
            return None
        store.mark_used(key)
        self._restore_coverage(whole, kept.coverage)
        listed = replace(whole, unlisted=False)
        units = {replace(listed, file=file, test=test): it for file, test, it in kept.units}
        return Listing(units, complete=True)

    def note_listing(self, launcher: UnitLauncher, listing: Listing) -> None:
        whole = launcher.unit
        if not (key := self._listing_key(whole)):
            return
        if not listing.complete or any(it.troubled for it in listing.units.values()):
            self._void(key)
        elif (found := self._reads_of(launcher)) is not None:
            units = [(unit.file, unit.test, listed) for unit, listed in listing.units.items()]
            with self._guarded():
                store.add(
                    key, KeptListing(units=units, coverage=self._measured(whole), reads=found)
                )

    def earlier(self, unit: Unit, listed: Listed | None) -> Earlier | None:
        key = self._key(unit, listed)
        if not (key and self._options.reuse) or (listed and listed.troubled):
            return None
        kept = [each for each in store.read(key).passes if each.picked == self._picked]
        changes = [self._change(unit, each) for each in kept]
        usable = [each for each, change in zip(kept, changes, strict=True) if not change]
        if not (taken := _covering(usable, _given(unit, listed))):
            if changes and changes[0]:
                progress.step(unit.cell.name, f"{unit.title}: runs again, as {changes[0]}")
            return None
        store.mark_used(key)
        return self._restore(unit, taken)

    def note(
        self,
        launcher: UnitLauncher,
        listed: Listed | None,
        conclusion: Conclusion,
        record: records.UnitRecord,
    ) -> None:
        unit = launcher.unit
        if not (key := self._key(unit, listed)):
            return
        tests = _given(unit, listed)
        if not conclusion.flawless:
            # Being interrupted is no failure, but what had failed by then is.
            if conclusion.stumbled or not conclusion.cancelled:
                self._void(key, tests if unit.part else ())
        elif launcher.reads and (found := self._reads_of(launcher)) is not None:
            with self._guarded():
                new = Pass(
                    picked=self._picked,
                    tests=tests,
                    by_rank=[list(cases) for cases in conclusion.by_rank],
                    empty=conclusion.empty,
                    log=tail(self._folder.unit(unit) / records.UNIT_LOG).encode(),
                    coverage=self._measured(unit),
                    reads=found,
                    gpus=record.gpus,
                    started=record.started,
                    finished=record.finished,
                )
                store.add(key, new)

    def _key(self, unit: Unit, listed: Listed | None) -> str | None:
        of_suite = self._keys.get((unit.cell.name, unit.suite_label))
        return of_suite and pass_key.unit_key(of_suite, unit, listed)

    def _listing_key(self, whole: Unit) -> str | None:
        of_suite = self._keys.get((whole.cell.name, whole.suite_label))
        return of_suite and pass_key.listing_key(of_suite, whole, self._options.keyword)

    def _reads_of(self, launcher: UnitLauncher) -> Found | None:
        """None if its launches may have read more than is known."""
        read: Reads = reduce(or_, launcher.reads)
        # A test may name a file after a passed value, and the cache must not hold that.
        mask = mask_for(launcher.unit.suite)
        paths = "\n".join(path for paths in read.states.values() for path in paths if mask)
        gap = read.gap or (
            "a path that it used holds a passed value" if mask(paths) != paths else ""
        )
        if gap and self._options.reuse:
            launcher.say(f"cannot be reused, as {mask(gap)}")
        return None if gap else reads.relative(read.states, self._files, self._root)

    def _change(self, unit: Unit, kept: Pass | KeptListing) -> str | None:
        """Why it no longer holds."""
        if kept.coverage and kept.coverage.places != self._places:
            return "its coverage was measured in another folder"
        path = self._present.first_change(kept.reads, self._supplier.data_of(unit.suite))
        return path and f"{printable(os.path.normpath(path))} has changed"

    def _void(self, key: str, tests: Sequence[str] = ()) -> None:
        with self._guarded():
            store.void(key, tests)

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
