"""The results folder: one run at a time, which replaces the one before only when it ends."""

import contextlib
import shutil
import signal
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from hvd_ci.guest.harness.protocol.job import CoverageFolder
from hvd_ci.results import ownership, records
from hvd_ci.runner.model import Case
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.record.junit import write_junit
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import write_atomically

_UNIT_FILES = ("attempt-*/rank-*.xml", records.UNIT_LOG, records.UNIT_FILE)
_COVERAGE_FOLDERS = ("html", "annotated", ".parts", "installing")
_COVERAGE_FILES = (
    *(f"coverage.{kind}" for kind in ("xml", "lcov", "md", "sqlite")),
    *("lines.json", ".settings", ".summary", "setup-done", records.UNIT_LOG),
    *("coverage.json", "coverage-[0-9]*.json"),
)
_PARTIAL = f".*.{'[0-9a-f]' * 8}.partial"


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Keep other runs out."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / records.FOLDER_LOCK)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                progress.step("test", f"waiting for another run to finish with {self.path}")
                lock.acquire()
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise BadInput(
                f"cannot keep results in {self.path}: {error.strerror}",
                "Give --results a folder that you can write to.",
            ) from error
        try:
            ownership.ignore_in_git(self.path)
            yield
        finally:
            lock.release()

    def has_run(self) -> bool:
        return bool(self._cells()) or ownership.is_own_file(self.path / records.KEPT_BASE)

    def usable_base(self, base: Path | None) -> Path | None:
        """Return `base`, or None if it is this folder and there has been no run."""
        if base is None:
            return None
        resolved = base.resolve()
        if resolved == self.path or resolved in (self.path / name for name in records.REPORTS):
            if not (resolved.is_file() or self.has_run()):
                progress.warn(f"{base} holds no earlier run, so there is nothing to compare with")
                return None
        elif resolved.is_relative_to(self.path) or self.path.is_relative_to(resolved):
            raise BadInput(
                f"one of --base {base} and --results {self.path} lies inside the other",
                "Keep them apart, or name the same folder for both.",
            )
        return base

    @contextlib.contextmanager
    def renewed(self) -> Iterator["ResultsFolder"]:
        """Give the folder that a run writes to. Earlier results stay until it has ended."""
        aside = ResultsFolder(self.path / records.UNFINISHED)
        aside.discard()
        if not self._cells():
            self.clear()
            yield self
            return
        yield aside
        with _uninterrupted():
            self.clear(keep=records.REPORT_JSON)  # It may be the base, and is replaced in one step.
            for path in (*aside._cells(), *aside._runs()):
                _move(path, self.path / path.relative_to(aside.path))
            aside.discard()

    def discard(self) -> None:
        self.clear()
        for path in (self.path / records.CELLS, self.path):
            with contextlib.suppress(OSError):
                path.rmdir()

    def clear(self, keep: str = "") -> None:
        """Remove what hvd-ci wrote here before, and nothing else."""
        reports = (self.path / name for name in records.REPORTS if name != keep)
        for path in (*filter(ownership.is_own_file, reports), *self._runs()):
            path.unlink()
        for cell in self._cells():
            for record in list(cell.glob(f"*/{records.UNIT_FILE}")):
                _remove(record.parent, _UNIT_FILES)
            for folder in list(cell.glob(f"{records.COVERAGE_PREFIX}*")):
                for name in _COVERAGE_FOLDERS:
                    shutil.rmtree(folder / name, ignore_errors=True)
                _remove(folder, _COVERAGE_FILES)
            _remove(cell, ownership.CELL_FILES)

    def remove_unit(self, unit: Unit) -> None:
        _remove(self.unit(unit), _UNIT_FILES)

    def cell(self, name: str) -> Path:
        return self.path / records.CELLS / name

    def unit(self, unit: Unit) -> Path:
        return self.cell(unit.cell.name) / unit.name

    def log(self, unit: Unit) -> Path:
        return self.unit(unit) / records.UNIT_LOG

    def coverage(self, unit: Unit) -> CoverageFolder:
        name = f"{records.COVERAGE_PREFIX}{unit.suite.id}"
        return CoverageFolder(self.cell(unit.cell.name) / name)

    def write_attempt(self, unit: Unit, number: int, by_rank: Sequence[Sequence[Case]]) -> None:
        for rank, cases in enumerate(by_rank):
            path = self.unit(unit) / f"attempt-{number}" / f"rank-{rank}.xml"
            write_junit(path, cases, unit.class_prefix)

    def write_coverage(self, unit: Unit, settings: bytes, parts: Iterable[bytes]) -> None:
        """Keep what pytest-cov measured in the unit, until its suite's parts are merged."""
        folder = self.coverage(unit)
        folder.parts.mkdir(parents=True, exist_ok=True)
        write_atomically(folder.settings, settings)
        for part in parts:
            name = f"{folder.data.name}.{unit.name}.{uuid.uuid4().hex}"
            write_atomically(folder.parts / name, part)

    def coverage_parts(self, unit: Unit) -> list[Path]:
        folder = self.coverage(unit)
        return sorted(folder.parts.glob(f"{folder.data.name}.{unit.name}.*"))

    def _cells(self) -> list[Path]:
        return ownership.own_cells(self.path)

    def _runs(self) -> list[Path]:
        return [path for path in self.path.glob("run-*") if records.RUN_FILE.fullmatch(path.name)]


def _move(source: Path, target: Path) -> None:
    if source.is_dir() and target.is_dir():
        for path in list(source.iterdir()):
            _move(path, target / path.name)
        source.rmdir()
    else:
        source.replace(target)


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and its like. Only the main thread gets them."""
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if in_main else ()
    caught: list[int] = []
    handlers = {n: signal.signal(n, lambda number, _: caught.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for pending in caught[:1]:
            signal.raise_signal(pending)


def _remove(folder: Path, patterns: tuple[str, ...]) -> None:
    # The record comes last, so that a clearing which is interrupted is finished next time.
    for pattern in (f"**/{_PARTIAL}", *patterns):
        for path in list(folder.glob(pattern)):
            path.unlink()
    for path in (*folder.glob("attempt-*"), folder):
        with contextlib.suppress(OSError):
            path.rmdir()
