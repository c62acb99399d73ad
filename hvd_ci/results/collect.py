"""Find and read everything under some paths: results folders, and loose JUnit files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from hvd_ci.guest.harness.protocol.job import CoverageFolder
from hvd_ci.results import ownership, records
from hvd_ci.results.attempts import settle
from hvd_ci.results.duplicate_names import tell_apart
from hvd_ci.results.junit import JUnitFile, JUnitPart, Unreadable, read_junit, starts_as_merged
from hvd_ci.results.model import Problem, ReportedUnit, Run, Source
from hvd_ci.results.names import service_in
from hvd_ci.results.old_records import upgrade_cell, upgrade_unit
from hvd_ci.results.records import CellRecord, CoverageRecord, RunRecord, UnitRecord
from hvd_ci.support.errors import BadInput
from hvd_ci.support.text import natural, printable

_ATTEMPT = re.compile(r"attempt-([0-9]+)")
_RANK = re.compile(r"rank-([0-9]+)\.xml")
_HEAD_BYTES = 2**16
_Record = TypeVar("_Record", bound=records.Record)


@dataclass
class Collection:
    # Each with its folder. Shards repeat a cell.
    cells: list[tuple[CellRecord, Path]] = field(default_factory=list)
    units: list[ReportedUnit] = field(default_factory=list)
    runs: list[RunRecord] = field(default_factory=list)
    coverage: list[tuple[CoverageRecord, Path]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Every folder that was looked in.
    folders: list[Path] = field(default_factory=list)


def collect(paths: Sequence[Path], finished: bool = False, alone: bool = False) -> Collection:
    """Read the results folders and JUnit files under some paths.

    Where a folder's latest run did not end, that run is read, or with `finished` the one before it.
    With `alone`, a path is the folder of one run, and other runs that lie below it are left out.
    """
    missing = [str(path) for path in paths if not path.exists()]
    if missing:
        raise BadInput(
            f"no such file or folder: {', '.join(missing)}",
            "Give JUnit files, folders that hold them, or a folder that `hvd-ci test` wrote.",
        )
    return _Collector(paths, finished, alone).read()


class _Collector:
    def __init__(self, paths: Sequence[Path], finished: bool, alone: bool) -> None:
        self.paths = paths
        self.finished = finished
        self.alone = alone
        # Folders that `test` wrote into.
        self.results: list[Path] = []
        self.collection = Collection()
        self.seen: set[tuple[int, int]] = set()
        self.digests: set[str] = set()
        self.merged: list[tuple[Path, JUnitFile]] = []
        folders = [(path if path.is_dir() else path.parent).resolve() for path in paths]
        self.top = Path(os.path.commonpath(folders)) if folders else Path()

    def read(self) -> Collection:
        for path in self.paths:
            if not path.is_dir():
                self._loose(path)
                continue
            originals, merged = self._originals(), len(self.merged)
            self._walk(path)
            if self._originals() > originals or (path / records.CELLS).is_dir():
                self._leave_out_merged(merged)
        for path, file in self.merged:
            fresh = [part for part in file.parts if part.digest not in self.digests]
            for part in fresh:
                self._add_loose(path, part, part.cell)
        self.collection.units = tell_apart(
            _with_empty_suites_failed(_without_repeats(self.collection.units))
        )
        return self.collection

    def _originals(self) -> int:
        return (
            len(self.collection.cells) + len(self.collection.units) + len(self.collection.problems)
        )

    def _leave_out_merged(self, start: int) -> None:
        """Drop merged files beside originals: they copy those, or what those replaced."""
        for path, file in self.merged[start:]:
            copied = all(part.digest in self.digests for part in file.parts)
            if not copied and not (path.parent / records.CELLS).is_dir():
                self.collection.notes.append(f"{path} is left out, as an earlier merge by hvd-ci.")
        del self.merged[start:]

    def _first_visit(self, path: Path) -> bool:
        status = path.stat()
        identity = (status.st_dev, status.st_ino)
        first = identity not in self.seen
        self.seen.add(identity)
        return first

    def _walk(self, folder: Path) -> None:
        try:
            if not self._first_visit(folder):
                return
            with os.scandir(folder) as listing:
                entries = {entry.name: entry.is_dir() for entry in listing}
            self.collection.folders.append(folder)
            if records.UNIT_FILE in entries and _is_ours(folder.parent):
                self._unit(folder, list(entries))
                return
        except OSError as error:
            self._unreadable(folder, f"cannot be read: {error.strerror}")
            return
        if folder.name.startswith(records.COVERAGE_PREFIX) and _is_ours(folder.parent):
            self._coverage(folder)
            return
        if records.CELLS in entries and ownership.own_cells(folder):
            if self.alone and folder not in self.paths:
                return
            self.results.append(folder)
        if self.alone and records.CELL_FILE in entries and not self._is_runs_cell(folder):
            return
        if records.CELL_FILE in entries and (
            cell := self._record(CellRecord, folder / records.CELL_FILE)
        ):
            self.collection.cells.append((upgrade_cell(cell), folder))
        for name in sorted(self._of_one_run(folder, entries), key=natural):
            if name.startswith(".") or name == "__MACOSX":
                continue
            if entries[name]:
                self._walk(folder / name)
            elif records.RUN_FILE.fullmatch(name):
                self.collection.runs += filter(None, [self._record(RunRecord, folder / name)])
            elif records.CELLS in entries and starts_as_merged(folder / name):
                continue  # The last report of this very folder: as large as all the rest.
            elif name.lower().endswith(".xml") and not self._is_no_report(folder / name):
                self._loose(folder / name)

    def _is_runs_cell(self, folder: Path) -> bool:
        return folder.parent.parent in self.paths and ownership.is_own_cell(folder)

    def _is_no_report(self, path: Path) -> bool:
        """Return whether a file is other XML, which a project may keep in its results."""
        if any(map(path.is_relative_to, self.results)):
            with suppress(OSError), path.open("rb") as file:
                head = file.read(_HEAD_BYTES).replace(b"\0", b"")
                if head.strip() and b"<test" not in head:
                    self.collection.notes.append(f"{path} is left out, as it is not JUnit.")
                    return True
        return False

    def _of_one_run(self, folder: Path, names: Iterable[str]) -> set[str]:
        """Return the names in a folder that belong to the run which is to be read."""
        kept = set(names)
        if records.UNFINISHED not in kept or not ownership.own_cells(folder / records.UNFINISHED):
            return kept
        if self.finished:
            return kept - {records.UNFINISHED}
        self.collection.notes.append(
            f"The latest run did not end. The one before it is in {folder / records.CELLS}."
        )
        return {name for name in kept - {records.CELLS} if not records.RUN_FILE.fullmatch(name)}

    def _coverage(self, folder: Path) -> None:
        paths = sorted(folder.glob(records.COVERAGE_FILES))
        if not paths and CoverageFolder(folder).parts.exists():
            self._unreadable(folder, "was never merged: the run ended first", folder.parent.name)
        for path in paths:
            if record := self._record(CoverageRecord, path):
                self.collection.coverage.append((record, folder))

    def _record(self, kind: type[_Record], path: Path) -> _Record | None:
        try:
            return kind.model_validate_json(path.read_bytes())
        except OSError as error:
            self._unreadable(path, f"cannot be read: {error.strerror}")
        except ValidationError as error:
            if error.errors()[0]["loc"] == ("version",):
                self._unreadable(path, "was written by a newer hvd-ci; upgrade this one")
            else:
                self._unreadable(path, f"is not a record of hvd-ci: {records.first_mistake(error)}")
        return None

    def _unit(self, folder: Path, names: list[str]) -> None:
        record = self._record(UnitRecord, folder / records.UNIT_FILE)
        cell = record.cell if record else folder.parent.name
        attempts: dict[int, list[Source]] = defaultdict(list)
        for attempt in filter(None, map(_ATTEMPT.fullmatch, names)):
            for path in sorted((folder / attempt[0]).iterdir(), key=lambda p: natural(p.name)):
                if (rank := _RANK.fullmatch(path.name)) and (file := self._junit(path, cell)):
                    digest = file.parts[0].digest if file.parts else ""
                    self.digests.add(digest)
                    attempts[int(attempt[1])].append(Source(path, digest, file.runs, int(rank[1])))
        record = record and upgrade_unit(record, attempts)
        sources, flaky = settle(attempts, (record and record.not_run) or {})
        log = folder / records.UNIT_LOG if (folder / records.UNIT_LOG).is_file() else None
        suite = record.suite if record else ""
        title = record.title if record else folder.name
        self.collection.units.append(ReportedUnit(cell, suite, title, sources, record, log, flaky))

    def _junit(self, path: Path, cell: str = "") -> JUnitFile | None:
        try:
            return read_junit(path) if self._first_visit(path) else None
        except OSError as error:
            self._unreadable(path, f"cannot be read: {error.strerror}", cell)
        except Unreadable as error:
            self._unreadable(path, str(error), cell)
        return None

    def _loose(self, path: Path) -> None:
        file = self._junit(path)
        if file and file.merged:
            self.merged.append((path, file))
        elif file:
            folder = path.parent.resolve()
            inside = folder.relative_to(self.top) if folder.is_relative_to(self.top) else folder
            cell = service_in(folder) or printable("/".join(inside.parts))
            self._add_loose(path, file.parts[0], cell)
            if not file.parts[0].runs:
                self.collection.notes.append(f"{path} holds no test.")

    def _add_loose(self, path: Path, part: JUnitPart, cell: str) -> None:
        self.digests.add(part.digest)
        flaky: dict[object, Run] = {}
        for run in part.runs:
            if run.flaky:
                flaky.setdefault((run.test, run.origin), run)
        source = Source(path, part.digest, part.runs)
        self.collection.units.append(
            ReportedUnit(cell, "", str(path), (source,), flaky=(*flaky.values(),))
        )

    def _unreadable(self, path: Path, why: str, cell: str = "") -> None:
        remedy = "Rerun the job that wrote it, or leave it out if it is not a test report."
        self.collection.problems.append(Problem("unreadable", str(path), why, cell, remedy=remedy))


def _is_ours(cell_folder: Path) -> bool:
    """Return whether a folder is a cell's. Another producer's may hold a unit.json too."""
    folder = cell_folder.resolve()
    return folder.parent.name == records.CELLS or (folder / records.CELL_FILE).exists()


def _without_repeats(units: list[ReportedUnit]) -> list[ReportedUnit]:
    """Drop copies of a unit, and one job's "not run" for a unit that another job ran."""
    ran = {(u.cell, u.title) for u in units if u.record and u.record.status != "not-run"}
    # A suite that was never collected is one unit, titled as the whole suite.
    ran |= {
        (u.cell, records.unit_title(u.suite, "", u.record.launcher))
        for u in units
        if u.record and u.record.status != "not-run" and not u.record.narrowed
    }
    kept: dict[object, ReportedUnit] = {}
    for index, unit in enumerate(units):
        if unit.record is None:
            kept[index] = unit
        elif unit.record.status != "not-run" or unit.sources or (unit.cell, unit.title) not in ran:
            digests = tuple(source.digest for source in unit.sources)
            kept.setdefault((unit.record.model_dump_json(), digests), unit)
    return list(kept.values())


def _with_empty_suites_failed(units: list[ReportedUnit]) -> list[ReportedUnit]:
    """Fail each suite that is empty in all shards, which no one shard can tell."""
    failed = records.fail_empty_suites({at: u.record for at, u in enumerate(units) if u.record})
    return [replace(u, record=failed[at]) if at in failed else u for at, u in enumerate(units)]
