from __future__ import annotations
import contextlib
import re
import shutil
from pathlib import Path
from typing import Any, Iterator
BUCKET = r"(archive|builds|environments|flat-index|git|interpreter|sdists|simple|wheels)-v\d+"
_INDEXES = ("sdists-v*/pypi", "sdists-v*/index/*")
def buckets(cache: Path) -> list[Path]:
    return [path for path in cache.glob("*") if re.fullmatch(BUCKET, path.name)]
def unpacked_wheels(cache: Path) -> list[Path]:
    return list(cache.glob("archive-v*/[!.]*"))
def builds_of(cache: Path, name: str, version: str) -> list[Path]:
    return [path for index in _INDEXES for path in cache.glob(f"{index}/{name}/{version}")]
def all_builds(cache: Path) -> list[Path]:
    return [*builds_of(cache, "*", "*"), *cache.glob("sdists-v*/path/*")]
def index_pages(cache: Path) -> list[Path]:
    folders = (path for path in buckets(cache) if path.is_dir() and not path.is_symlink())
    return [path for path in folders if path.name.startswith("simple-")]
def pointers(cache: Path) -> list[Path]:
    paths = (*cache.glob("wheels-v*/**/*"), *cache.glob("sdists-v*/**/*"))
    return [path for path in paths if path.suffix != ".lock"]
@contextlib.contextmanager
def keeping_only_wheels(cache: Path, packages: list[Any]) -> Iterator[None]:
    import fcntl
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
    for source in entry.glob("*/src"):
        shutil.rmtree(source, ignore_errors=True)
    for wheel in list(entry.rglob("*.whl")):
        wheel.unlink()
    links = [path for path in entry.rglob("*") if _leads_to_wheel(path)]
    revision_of = {link: link.relative_to(entry).parts[0] for link in links}
    newest = max(links, key=lambda link: link.lstat().st_mtime, default=None)
    for link in links:
        if newest and revision_of[link] != revision_of[newest]:
            unpacked = link.resolve()
            link.unlink()
            shutil.rmtree(unpacked, ignore_errors=True)
