"""Where hvd-ci keeps things, and writes and removals that cannot be left half done."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING

import platformdirs

from hvd_ci.support import cache_layout
from hvd_ci.support.errors import Unavailable

if TYPE_CHECKING:
    from filelock import FileLock

PACKAGE = Path(__file__).resolve().parent.parent
GUEST = PACKAGE / "guest"
PACKAGES = PACKAGE / "packages"
# The wheel carries templates/ inside the package; a clone has it beside the package.
TEMPLATES = (
    PACKAGE / "templates" if (PACKAGE / "templates").is_dir() else PACKAGE.parent / "templates"
)


def own_dockerfile_template(project: Path) -> Path | None:
    """Return a project's Dockerfile template, unless it is the built-in one."""
    path = project / "templates/Dockerfile.j2"
    own = path.is_file() and path.read_bytes() != (TEMPLATES / path.name).read_bytes()
    return path if own else None


def cache_folder() -> Path:
    """Return the cache's top folder. cache_layout.py lists what is in it."""
    named = os.environ.get("HVD_CI_CACHE") or platformdirs.user_cache_dir("hvd-ci")
    return _cache_at(named if named.startswith("/") else str(Path(named).absolute()))


@cache
def _cache_at(named: str) -> Path:
    return _unobstructed(Path(named).resolve())


def _unobstructed(folder: Path) -> Path:
    """Move the cache down a level while a user's file has the name of one of its folders."""
    paths = (folder / each.path for each in cache_layout.FOLDERS)
    taken = any(os.path.lexists(path) and not os.path.isdir(path) for path in paths)  # noqa: PTH112
    return _unobstructed(folder / "hvd-ci") if taken else folder


def _clear(obstacle: Path) -> None:
    """Remove an obstacle whose path holds a key, and rename any other, as it may be a user's."""
    if re.search(r"[0-9a-f]{16}", str(obstacle.relative_to(cache_folder()))):
        remove_tree(obstacle)
    else:
        with suppress(FileNotFoundError):
            obstacle.rename(f"{obstacle}.damaged-{uuid.uuid4().hex[:8]}")


def make_folder(path: Path) -> Path:
    """Make a folder. Inside the cache, clear whatever is in its way."""
    if os.path.isdir(path) and os.access(path, os.R_OK | os.W_OK | os.X_OK):  # noqa: PTH112
        return path
    top = cache_folder()
    if top in path.parents:
        if top.exists() and not top.is_dir():
            raise Unavailable(f"the cache {top} is not a folder", "Set HVD_CI_CACHE to one.")
        for folder in (*reversed(path.parents), path):
            if top in folder.parents and os.path.lexists(folder):
                if not folder.is_dir():
                    _clear(folder)
                elif not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                    _open_up(folder)
    path.mkdir(parents=True, exist_ok=True)
    return path


def make_room(file: Path) -> Path:
    """Make a file's folder. Inside the cache, clear whatever would stop the file's writing."""
    make_folder(file.parent)
    if os.path.lexists(file) and cache_folder() in file.parents:
        locked = file.is_file() and not os.access(file, os.R_OK | os.W_OK)
        # Another user's lock file may be held, and a second one would lock nothing.
        if not file.is_file() or (locked and file.stat().st_uid == os.getuid()):
            _clear(file)
    return file


def _open_up(folder: Path) -> None:
    with suppress(OSError):
        if not folder.is_symlink():
            folder.chmod(folder.stat().st_mode | 0o700)


def remove_tree(path: Path) -> None:
    """Remove whatever is there, read-only folders too, as far as this user may."""
    with suppress(OSError):
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
    if os.path.isdir(path) and not path.is_symlink():  # noqa: PTH112 - Path's raises if forbidden
        _open_up(path)
        for parent, folders, _ in os.walk(path):
            for name in folders:
                _open_up(Path(parent, name))
        shutil.rmtree(path, ignore_errors=True)


def lock_file(name: str) -> Path:
    return make_room(cache_folder() / "locks" / name)


def try_lock(lock: IO[str] | int) -> bool:
    """Lock an open file until it is closed, or return False if someone else holds it."""
    import fcntl  # Commands that only read a matrix also run where there is none.

    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def key_lock(key: str) -> "FileLock":
    """Return the lock that a thread or process holds while it makes the thing with this key."""
    from filelock import FileLock

    return FileLock(lock_file(key))


@contextmanager
def cache_in_use(alone: bool = False) -> Iterator[None]:
    """Lock the cache for the block: shared for a build, and `alone` for `clean`."""
    import fcntl

    with lock_file("cache").open("a") as lock:
        if not alone:
            fcntl.flock(lock, fcntl.LOCK_SH)
        elif not try_lock(lock):
            raise Unavailable("a build is using the cache", "Run this when it has ended.")
        yield


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a file so that a reader sees the old content or the new, and never a part."""
    make_room(path)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
