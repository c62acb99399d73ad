"""Bring what a suite changed in its view into the project, but never over a user's change."""

import os
import shutil
import stat
import threading
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hvd_ci.support import progress

_State = tuple[int, ...]
# By path in the project.
States = dict[Path, _State]
_FOLDER = (stat.S_IFDIR,)
_MOST_NAMED = 5


def state_of(status: os.stat_result) -> _State:
    if stat.S_ISDIR(status.st_mode):
        return _FOLDER
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _state_at(path: Path) -> _State | None:
    try:
        return state_of(path.lstat())
    except (FileNotFoundError, NotADirectoryError):
        return None


def states_in(view: Path) -> States:
    """Return the state of each file, link and folder, a folder before what it holds."""
    states: States = {}
    for parent, folders, files in os.walk(view):
        there = Path("/", os.path.relpath(parent, view))
        for name in (*folders, *files):
            with suppress(OSError):
                status = os.lstat(f"{parent}/{name}")
                if stat.S_IFMT(status.st_mode) in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
                    states[there / name] = state_of(status)
    return states


class WriteBack:
    def __init__(self, before: States) -> None:
        """Take how the project stood when the views' snapshot was made."""
        self._before = before
        self._written: dict[Path, _State | None] = {}
        self._writing = threading.Lock()

    def apply(self, view: Path, as_made: States, removals: bool) -> None:
        """Copy what changed in the view into the project, and with `removals` what was deleted."""
        now = states_in(view)
        gone = [
            path
            for path in reversed(as_made if removals else {})
            if not os.path.lexists(view / path.relative_to("/"))
            or (path in now and (as_made[path] == _FOLDER) != (now[path] == _FOLDER))
        ]
        # One that has become a folder, or has stopped being one, has to go first.
        replaced = now.keys() & gone
        refused = []
        with self._writing:
            self._remove(path for path in gone if not replaced.isdisjoint((path, *path.parents)))
            for path in (path for path, state in now.items() if state != as_made.get(path)):
                try:
                    if not self._write(view / path.relative_to("/"), path, now[path]):
                        refused.append(f"{path} was changed during the run")
                except OSError as error:
                    refused.append(f"{path}: {error.strerror}")
            # What is gone may have been renamed to what could not be written.
            self._remove(() if refused else gone)
        if refused:
            more = f"; and {len(refused) - _MOST_NAMED} more" if len(refused) > _MOST_NAMED else ""
            progress.warn(
                f"not all that a suite wrote is kept: {'; '.join(refused[:_MOST_NAMED])}{more}"
            )

    def _remove(self, paths: Iterable[Path]) -> None:
        for path in paths:
            state = _state_at(path)
            if state and state == self._before.get(path) and path not in self._written:
                with suppress(OSError):  # A folder that holds something else now stays.
                    if state == _FOLDER:
                        path.rmdir()
                    else:
                        path.unlink()
                    self._written[path] = None

    def _write(self, source: Path, path: Path, state: _State) -> bool:
        """Write one path, and return False if the user has changed it meanwhile."""
        there = _state_at(path)
        if there == state == _FOLDER:
            return True
        moved = path.parent.resolve() != path.parent
        if moved or there != self._written.get(path, self._before.get(path)):
            return False
        if state == _FOLDER:
            path.mkdir()
        else:
            _replace(source, path)
        self._written[path] = _state_at(path)
        return True


def _replace(source: Path, path: Path) -> None:
    partial = path.with_name(f".hvd-ci-{uuid.uuid4().hex[:8]}.partial")
    try:
        shutil.copy2(source, partial, follow_symlinks=False)
        with suppress(OSError):  # Root must not take a user's file over.
            before = path.lstat()
            os.lchown(partial, before.st_uid, before.st_gid)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
