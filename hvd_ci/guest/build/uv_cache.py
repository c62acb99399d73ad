"""The layout of uv's cache. No other module may know it.

uv documents none of this, and has no command that lists entries or drops a part of one.
tests/guest/build/test_uv_cache.py holds each function here to the real uv.

    archive-v*/ID/                          an unpacked wheel, which installs are linked to
    wheels-v*/                              for each downloaded wheel, its hash and a link to that
    sdists-v*/pypi/NAME/VERSION/REVISION/   a source package, in src/, and the wheels built of it
    sdists-v*/index/HASH/NAME/VERSION/      the same, from another index than the default one
    sdists-v*/path/HASH/                    the same, from a file or folder
    simple-v*/                              the pages of indexes
"""

from __future__ import annotations

import contextlib
import re
import shutil
from pathlib import Path
from typing import Any, Iterator

# The names of the folders at the top.
BUCKET = r"(archive|builds|environments|flat-index|git|interpreter|sdists|simple|wheels)-v\d+"
_INDEXES = ("sdists-v*/pypi", "sdists-v*/index/*")


def buckets(cache: Path) -> list[Path]:
    """List what has the name of one of uv's top folders."""
    return [path for path in cache.glob("*") if re.fullmatch(BUCKET, path.name)]


def unpacked_wheels(cache: Path) -> list[Path]:
    return list(cache.glob("archive-v*/[!.]*"))


def builds_of(cache: Path, name: str, version: str) -> list[Path]:
    """List the folders in which uv built this release, from any index."""
    return [path for index in _INDEXES for path in cache.glob(f"{index}/{name}/{version}")]


def all_builds(cache: Path) -> list[Path]:
    """List a folder for each source package that uv has read or built."""
    return [*builds_of(cache, "*", "*"), *cache.glob("sdists-v*/path/*")]


def index_pages(cache: Path) -> list[Path]:
    """List the folders in which uv keeps the pages of indexes."""
    folders = (path for path in buckets(cache) if path.is_dir() and not path.is_symlink())
    return [path for path in folders if path.name.startswith("simple-")]


def pointers(cache: Path) -> list[Path]:
    """List the paths that must move along with unpacked wheels, for uv to find them again."""
    paths = (*cache.glob("wheels-v*/**/*"), *cache.glob("sdists-v*/**/*"))
    return [path for path in paths if path.suffix != ".lock"]


@contextlib.contextmanager
def keeping_only_wheels(cache: Path, packages: list[Any]) -> Iterator[None]:
    """Lock these packages for the block, and then drop the sources of those that uv built.

    A source and its build folder are several times a wheel's size.
    """
    import fcntl  # Commands that only read a matrix import this module, also where there is none.

    sources = [each for each in packages if not each["file"].endswith(".whl")]
    with contextlib.ExitStack() as held:
        cache.mkdir(parents=True, exist_ok=True)
        for each in sorted(sources, key=lambda package: package["file"]):
            lock = held.enter_context((cache.parent / f".{each['file']}.lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
        for each in sources:
            for entry in builds_of(cache, each["name"], each["version"]):
                _strip(entry)


def _leads_to_wheel(path: Path) -> bool:
    return path.is_symlink() and path.resolve().match("archive-v*/*")


def _strip(entry: Path) -> None:
    """Leave only the unpacked wheels of the newest revision.

    uv installs those without asking the index. With only a wheel's file, it would build again
    wherever an index forbids caching.
    """
    for source in entry.glob("*/src"):
        shutil.rmtree(source, ignore_errors=True)
    for wheel in list(entry.rglob("*.whl")):
        wheel.unlink()
    links = [path for path in entry.rglob("*") if _leads_to_wheel(path)]
    revision_of = {link: link.relative_to(entry).parts[0] for link in links}
    # Each build for such an index is a new revision, and uv never reads the older ones.
    newest = max(links, key=lambda link: link.lstat().st_mtime, default=None)
    for link in links:
        if newest and revision_of[link] != revision_of[newest]:
            unpacked = link.resolve()
            link.unlink()
            shutil.rmtree(unpacked, ignore_errors=True)
