"""What has to stand in a user's folder while a launch has something mounted or linked there.

Removing a mount point would take the mount from every launch that has it. So each one that hvd-ci
makes has a note in the cache, which launches lock while they need it. It goes with the last lock,
or with the next run if hvd-ci was killed.
"""

import fcntl
import hashlib
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hvd_ci.engines.protocol import CannotMount, Mount
from hvd_ci.support import progress
from hvd_ci.support.cache_layout import own_entries
from hvd_ci.support.files import cache_folder, key_lock, write_atomically

_NOTES = "mount-points"
# Any other kind is a link, and is written as the path that it leads to.
_FOLDER, _FILE = "folder", "file"
_RETRY_SECONDS = 0.2


class _InUse(Exception):
    """Another launch needs something else at this path."""


@contextmanager
def held(mounts: Sequence[Mount], as_links: bool = False) -> Iterator[None]:
    """An empty file or folder at each target that has none, or else a link to its source."""
    if not (mounts := [_behind(mounts, each) for each in mounts if not each.writable]):
        yield
        return
    try:
        with _wait_for(mounts, as_links):
            yield
    finally:
        remove_unused()


def _behind(mounts: Sequence[Mount], mount: Mount) -> Mount:
    """A target that lies in another mount needs its place in that one's source."""
    for other in reversed(mounts[: mounts.index(mount)]):
        if other.target in mount.target.parents:
            return Mount(mount.source, other.source / mount.target.relative_to(other.target))
    return mount


def remove_unused() -> None:
    if own_entries(cache_folder() / _NOTES):
        with key_lock(_NOTES):
            _sweep()


def resolved(path: Path) -> Path:
    """Through the user's links, but not through one that another run has made."""
    found = Path(path.anchor)
    for name in Path(os.path.normpath(path)).parts[1:]:
        found /= name
        if not _note_of(found).exists():
            found = Path(os.path.realpath(found))
    return found


def _note_of(path: Path) -> Path:
    return cache_folder() / _NOTES / hashlib.sha256(os.fsencode(path)).hexdigest()


def _wait_for(mounts: Sequence[Mount], as_links: bool) -> ExitStack:
    told = False
    while True:
        # All or none, so that two launches never wait for each other.
        try:
            with key_lock(_NOTES), ExitStack() as locks:
                _sweep()
                for mount in mounts:
                    _provide(mount, as_links, locks)
                return locks.pop_all()
        except _InUse as path:
            if not told:
                progress.say(f"waiting for a launch that has other data at {path}")
            told = True
        time.sleep(_RETRY_SECONDS)


def _provide(mount: Mount, as_link: bool, locks: ExitStack) -> None:
    if mount.target == mount.source:
        return
    kind = str(mount.source) if as_link else _FOLDER if mount.source.is_dir() else _FILE
    try:
        for folder in reversed(mount.target.parents):
            _take(folder, _FOLDER, locks)
        _take(mount.target, kind, locks)
    except OSError as error:
        raise CannotMount(
            f"cannot make a place for data at {mount.target}: {error.strerror}",
            "Give it a `path` in a folder that you can write to.",
        ) from error


def _take(path: Path, kind: str, locks: ExitStack) -> None:
    note = _note_of(path)
    if made := _read(note):
        if made != (path, kind):
            raise _InUse(path)
    elif os.path.lexists(path):
        _require_usable(path, kind)
        return
    else:
        write_atomically(note, json.dumps([str(path), kind]))
    fcntl.flock(locks.enter_context(note.open("rb")), fcntl.LOCK_SH)
    if os.path.lexists(path):
        return
    if kind == _FOLDER:
        path.mkdir()
    elif kind == _FILE:
        path.touch()
    else:
        path.symlink_to(kind)


def _require_usable(own: Path, kind: str) -> None:
    """The user's own file or folder can be covered by one of its kind, and is never replaced."""
    remedy = "Move it away, or give the data another `path`."
    if kind not in (_FOLDER, _FILE):
        raise CannotMount(f"{own} is in the way of data, and only a mount could cover it", remedy)
    if own.is_dir() != (kind == _FOLDER):
        raise CannotMount(f"{own} is in the way of data, which needs a {kind} there", remedy)


def _read(note: Path) -> tuple[Path, str] | None:
    with suppress(OSError, ValueError, TypeError):
        path, kind = json.loads(note.read_bytes())
        return Path(path), kind
    return None


def _sweep() -> None:
    notes = {note: _read(note) for note in own_entries(cache_folder() / _NOTES)}
    for note, made in sorted(notes.items(), key=lambda n: n[1] or (Path(), ""), reverse=True):
        with suppress(OSError), note.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if made:
                _remove(*made)
            note.unlink()


def _remove(path: Path, kind: str) -> None:
    """Only while it is as it was made: whatever was written there since is the user's."""
    with suppress(OSError):
        if path.is_symlink():
            if str(path.readlink()) == kind:
                path.unlink()
        elif kind == _FOLDER:
            path.rmdir()
        elif kind == _FILE and not path.stat().st_size:
            path.unlink()
