"""Make and remove the mount points and links that a launch needs in a user's folder.

Removing a mount point would take the mount from every launch that has it. So each one that hvd-ci
makes has a note in the cache, which launches lock while they need it. It goes with the last lock,
or with the next run if hvd-ci was killed.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hvd_ci.engines.protocol import CannotMount, Mount
from hvd_ci.support import digests, progress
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
    """Keep an empty file or folder, or a link to the source, at each target that has nothing."""
    if not (mounts := [_in_source_of_parent(mounts, each) for each in mounts if not each.writable]):
        yield
        return
    try:
        with _wait_for(mounts, as_links):
            yield
    finally:
        remove_unused()


def _in_source_of_parent(mounts: Sequence[Mount], mount: Mount) -> Mount:
    """Move a target that lies inside an earlier mount into that mount's source."""
    for other in reversed(mounts[: mounts.index(mount)]):
        if other.target in mount.target.parents:
            return Mount(mount.source, other.source / mount.target.relative_to(other.target))
    return mount


def remove_unused() -> None:
    """Remove the mount points that no launch holds."""
    if own_entries(cache_folder() / _NOTES):
        with key_lock(_NOTES):
            _remove_unlocked()


def resolved(path: Path) -> Path:
    """Resolve a path through the user's links, but not through one that another run made."""
    real = Path(path.anchor)
    for name in Path(os.path.normpath(path)).parts[1:]:
        real /= name
        if not _note_of(real).exists():
            real = Path(os.path.realpath(real))
    return real


def _note_of(path: Path) -> Path:
    return cache_folder() / _NOTES / digests.of_bytes(os.fsencode(path))


def _wait_for(mounts: Sequence[Mount], as_links: bool) -> ExitStack:
    told = False
    while True:
        # All or none, so that two launches never wait for each other.
        try:
            with key_lock(_NOTES), ExitStack() as locks:
                _remove_unlocked()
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
    kind = _FOLDER if mount.source.is_dir() else _FILE
    if as_link:
        kind = str(mount.source)
    try:
        for folder in reversed(mount.target.parents):
            _lock_path(folder, _FOLDER, locks)
        _lock_path(mount.target, kind, locks)
    except OSError as error:
        raise CannotMount(
            f"cannot make a place for data at {mount.target}: {error.strerror}",
            "Give it a `path` in a folder that you can write to.",
        ) from error


def _lock_path(path: Path, kind: str, locks: ExitStack) -> None:
    """Make the path, unless it is the user's own, and take a shared lock on its note."""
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
    """Raise unless a mount of this kind can cover the user's file or folder."""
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


def _remove_unlocked() -> None:
    notes = {note: _read(note) for note in own_entries(cache_folder() / _NOTES)}
    # What is in a folder goes before the folder.
    for note, made in sorted(notes.items(), key=lambda n: n[1] or (Path(), ""), reverse=True):
        with suppress(OSError), note.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if made:
                _remove(*made)
            note.unlink()


def _remove(path: Path, kind: str) -> None:
    """Remove a mount point if it is as it was made. What was written there since is the user's."""
    with suppress(OSError):
        if path.is_symlink():
            if str(path.readlink()) == kind:
                path.unlink()
        elif kind == _FOLDER:
            path.rmdir()
        elif kind == _FILE and not path.stat().st_size:
            path.unlink()
