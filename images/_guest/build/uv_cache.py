from __future__ import annotations
import contextlib
import fcntl
import shutil
from pathlib import Path
from typing import Any, Iterator
def entries_of(cache: Path, name: str, version: str) -> list[Path]:
    places = ("sdists-v*/pypi", "sdists-v*/index/*")
    return [path for place in places for path in cache.glob(f"{place}/{name}/{version}")]
@contextlib.contextmanager
def keeping_only_wheels(cache: Path, packages: list[Any], unpacked: bool) -> Iterator[None]:
    sources = [each for each in packages if not each["file"].endswith(".whl")]
    with contextlib.ExitStack() as held:
        cache.mkdir(parents=True, exist_ok=True)
        for each in sorted(sources, key=lambda package: package["file"]):
            lock = held.enter_context((cache.parent / f".{each['file']}.lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
        for each in sources:
            for entry in entries_of(cache, each["name"], each["version"]):
                _strip(entry, unpacked)
def _strip(entry: Path, keep_unpacked: bool) -> None:
    wheels = [*entry.glob("*/*.whl"), *entry.glob("*/*/*.whl")]
    revision_of = {wheel: wheel.relative_to(entry).parts[0] for wheel in wheels}
    newest = max(wheels, key=lambda wheel: wheel.stat().st_mtime, default=None)
    for wheel in wheels:
        is_old = newest and revision_of[wheel] != revision_of[newest]
        link = wheel.with_suffix("")
        if link.is_symlink() and (is_old or not keep_unpacked):
            unpacked = link.resolve()
            link.unlink()
            shutil.rmtree(unpacked, ignore_errors=True)
        if is_old:
            wheel.unlink()
    for source in entry.glob("*/src"):
        shutil.rmtree(source, ignore_errors=True)
