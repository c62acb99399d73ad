"""The compiler cache. Each object is a file named by its key, so folders can be merged."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from hvd_ci.support.cache_layout import starts_with
from hvd_ci.support.files import cache_folder, make_folder, make_room

# All of it is copied into each compile under Docker. One cell's objects take about 5 MB.
LIMIT_BYTES = 256 * 2**20


def folder() -> Path:
    """Return the cache's folder, ready for ccache to write in."""
    path = make_folder(cache_folder() / "ccache")
    # ccache would quietly store nothing under a file that has the name of one of its folders.
    for part in path.glob("[0-9a-f][0-9a-f]"):
        make_folder(part)
    return path


def compiled_objects() -> list[Path]:
    """List ccache's own files, which start with its magic number."""
    paths = (cache_folder() / "ccache").glob("[0-9a-f][0-9a-f]/*")
    return [path for path in paths if starts_with(path, rb"\xcc\xac")]


def absorb(objects: Path) -> None:
    """Move in the objects that a compile used, which also marks them as recently used."""
    stored = folder()
    for path in objects.rglob("*"):
        if path.is_file():
            os.utime(path)
            shutil.move(path, make_room(stored / path.relative_to(objects)))
    shutil.rmtree(objects, ignore_errors=True)


def trim(limit: int = LIMIT_BYTES) -> None:
    """Drop the least recently used objects."""
    objects = []
    for path in compiled_objects():
        with suppress(FileNotFoundError):
            objects.append((path.stat().st_mtime, path.stat().st_size, path))
    kept = 0
    for _, size, path in sorted(objects, reverse=True):
        kept += size
        if kept > limit:
            path.unlink(missing_ok=True)
