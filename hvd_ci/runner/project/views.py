"""A private view of the project for each run of a suite, so that no two spoil each other's files.

A view is a copy that the suite's launches see at the project's own path. All are made from one
snapshot, so a suite starts from the same files whether it runs first or last.
"""

import os
import shutil
import stat
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from itertools import chain, filterfalse
from pathlib import Path

from filelock import FileLock, Timeout

from hvd_ci.engines.protocol import Mount
from hvd_ci.matrix.model import Matrix
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.project import data
from hvd_ci.runner.project.folders import ProjectFiles
from hvd_ci.runner.project.write_back import States, WriteBack, state_of, states_in
from hvd_ci.sources.files import entries_in, is_environment
from hvd_ci.support import digests, processes, progress
from hvd_ci.support.errors import Failed
from hvd_ci.support.files import cache_folder, lock_file, make_folder

# A larger project takes over a second or two to copy.
MOST_FILES = 20_000
MOST_BYTES = 2**28


class WaitInterrupted(Failed):
    """The run ended while a suite was waiting for the project."""


class _NoView(Exception):
    """The project cannot be copied, so suites have to take turns."""


@dataclass
class _Snapshot:
    folder: Path
    # What was copied, as it then stood in the project.
    states: States = field(default_factory=dict)
    # The folders that every view shows as they are: git's, environments and data sets.
    shared: list[Path] = field(default_factory=list)


@dataclass
class _View:
    held: ExitStack
    # With none, the suite has the project itself.
    folder: Path | None = None
    as_made: States = field(default_factory=dict)


class Views:
    def __init__(
        self,
        matrix: Matrix,
        files: ProjectFiles,
        can_mount: bool,
        vacate: Callable[[Hashable], None],
        remote: bool = False,
    ) -> None:
        """`vacate` ends what still runs for a suite, before its view does."""
        self._remote = remote
        self._vacate = vacate
        self._matrix = matrix
        self._files = files
        self._can_mount = can_mount
        self._held = ExitStack()
        self._preparing = threading.Lock()
        self._prepared = self._several = False
        self._snapshot: _Snapshot | None = None
        self._write_back = WriteBack({})
        self._opening: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._open: dict[Hashable, _View] = {}

    def prepare(self, several: bool) -> None:
        """Take the snapshot before the first launch. With `several` suites, say if they queue."""
        with self._preparing:
            if self._prepared:
                return
            self._prepared, self._several = True, several
            try:
                self._snapshot = self._take_snapshot()
                self._write_back = WriteBack(self._snapshot.states)
            except _NoView as reason:
                if several:
                    progress.say(f"suites take turns in the project's folder, as {reason}")

    def needs_turn(self, unit: Unit) -> bool:
        return unit.uses_project and not self._snapshot

    def mounts_for(self, unit: Unit, cancelled: threading.Event) -> tuple[Mount, ...]:
        """Return the mounts of the unit's view, or wait for its turn in the project itself."""
        if not unit.uses_project:
            return ()
        with self._opening[unit.suite_run]:
            if unit.suite_run not in self._open:
                self._open[unit.suite_run] = self._make(cancelled)
        copy = self._open[unit.suite_run].folder
        if not (copy and self._snapshot):
            return ()
        own = [data.source_of(self._matrix, each) for each in unit.suite.data]
        return (
            *(Mount(_inside(copy, each), each, writable=True) for each in self._files.folders),
            *(Mount(each, each, writable=each not in own) for each in self._snapshot.shared),
        )

    def end(self, suite_run: Hashable, interrupted: bool) -> None:
        """Bring what the suite wrote into the project."""
        if view := self._open.pop(suite_run, None):
            with view.held:
                self._vacate(suite_run)
                if view.folder:
                    if self._remote:
                        _revalidate(view.folder)
                    self._write_back.apply(view.folder, view.as_made, removals=not interrupted)

    def close(self) -> None:
        with self._held:
            for suite_run in list(self._open):
                self.end(suite_run, interrupted=True)

    def _make(self, cancelled: threading.Event) -> _View:
        with ExitStack() as held:
            if not self._snapshot:
                held.callback(self._wait_for_turn(cancelled).release)
                return _View(held.pop_all())
            copy = self._snapshot.folder
            if self._several:
                copy = held.enter_context(scratch_for_copies()) / "view"
                shutil.copytree(self._snapshot.folder, copy, symlinks=True)
            return _View(held.pop_all(), copy, states_in(copy))

    def _wait_for_turn(self, cancelled: threading.Event) -> FileLock:
        """Lock the project against other runs. Within this run the scheduler gives turns."""
        name = digests.of_json(str(self._files.folders[0]))[:16]
        lock = FileLock(lock_file(f"project-{name}"), thread_local=False)
        while not cancelled.is_set():
            with suppress(Timeout):
                lock.acquire(timeout=0.2)
                return lock
        raise WaitInterrupted("the run was interrupted")

    def _take_snapshot(self) -> _Snapshot:
        if not self._can_mount:
            raise _NoView("this machine allows no mounts")
        shared: list[Path] = []
        entries = {Path(path): status for path, status in list(self._within_limits(shared))}
        snapshot = _Snapshot(self._held.enter_context(scratch_for_copies()) / "view", shared=shared)
        for folder in self._files.folders:
            _inside(snapshot.folder, folder).parent.mkdir(parents=True, exist_ok=True)
        try:
            for path, status in entries.items():
                with suppress(FileNotFoundError):  # An editor's file may have gone meanwhile.
                    _copy(path, _inside(snapshot.folder, path), status)
                    snapshot.states[path] = state_of(status)
            for path, status in reversed(entries.items()):
                if stat.S_ISDIR(status.st_mode):
                    _inside(snapshot.folder, path).chmod(status.st_mode)
        except OSError as error:
            raise _NoView(f"the project cannot be copied: {error}") from None
        return snapshot

    def _within_limits(self, shared: list[Path]) -> Iterator[tuple[str, os.stat_result]]:
        """Yield each path to copy, a folder before what it holds, or raise if they are too many."""
        sources = (data.source_of(self._matrix, d) for s in self._matrix.suites for d in s.data)
        as_they_are = {*sources, cache_folder(), Path(tempfile.gettempdir()).resolve()}
        if not as_they_are.isdisjoint(self._files.folders):
            raise _NoView("the project is itself a data, cache or temporary folder")

        names, ours = set(map(str, as_they_are)), self._files.ours

        def is_ours(path: str) -> bool:
            return path not in names and bool(ours.match(path) and ours.match(f"{path}/_"))

        def enter(folder: os.DirEntry[str]) -> bool:
            if is_ours(folder.path):
                return False
            if folder.path in names or folder.name == ".git" or is_environment(Path(folder)):
                shared.append(Path(folder))
                return False
            return True

        size, tops = 0, self._files.folders
        inside = (entry.path for top in tops for entry in entries_in(top, enter, _no_view))
        for count, path in enumerate(chain(map(str, tops), filterfalse(is_ours, inside)), 1):
            try:
                status = os.lstat(path)
            except OSError as error:
                _no_view(Path(path), error)
                continue
            size += status.st_size
            if count > MOST_FILES or size > MOST_BYTES:
                limits = f"{MOST_FILES:,} files or {MOST_BYTES // 2**20} MiB"
                raise _NoView(f"the project has over {limits}")
            yield path, status


def _revalidate(folder: Path) -> None:
    """Open every file, since only that makes NFS show at once what another machine has written."""
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                os.close(os.open(Path(parent, name), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK))


def _no_view(path: Path, error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):  # An editor's file may have gone meanwhile.
        raise _NoView(f"{path} cannot be read: {error.strerror}") from None


def scratch_for_copies() -> AbstractContextManager[Path]:
    return processes.scratch(make_folder(processes.views_folder()))


def _inside(copy: Path, path: Path) -> Path:
    return copy / path.relative_to("/")


def _copy(path: Path, copy: Path, status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        copy.mkdir()
    else:
        shutil.copy2(path, copy, follow_symlinks=False)
