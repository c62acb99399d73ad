"""Telling what hvd-ci wrote in the cache from a user's files, which may be named by a hash too.

Whatever removes things that it finds by listing a folder asks here. An entry is known by its name
and by what it holds, so this also knows those of earlier releases and those that CI has restored.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hvd_ci.support.files import cache_folder

_Proof = Callable[[Path], bool]
# The suffix of an entry that is on its way out.
EVICTED = ".evicted"


def _starts(path: Path, pattern: bytes) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(re.match(pattern, file.read(256)))
    return False


def _holds(*patterns: str) -> _Proof:
    return lambda path: any(any(path.glob(pattern)) for pattern in patterns)


def _is_image(path: Path) -> bool:
    begun = _holds("build/images", "python/conda-meta")
    return _starts(path / "tag.json", rb'\{\s*"cell":') or begun(path)


def _is_extension(path: Path) -> bool:
    manifest = rb'\{\s*"version": 1,\s*"inputs":'
    return path.suffix == ".partial" or _starts(path / "manifest.json", manifest)


def _is_data(path: Path) -> bool:
    """A file of the right hash that was there before is used, and has only its `.found`."""
    stamp = path if path.suffix == ".found" else path.with_suffix(".checked")
    return path.suffix == ".partial" or _starts(stamp, rb"\d+ \d+ \d+ \d+$")


def _is_conda_package(path: Path) -> bool:
    package = path.with_name(path.name.removesuffix(".lock"))
    return (package / "info/index.json").is_file() and os.path.lexists(f"{package}.lock")


UV_BUCKET = r"(archive|builds|environments|flat-index|git|interpreter|sdists|simple|wheels)-v\d+"
_LOGS = ("prepare.log", "pull.log", "image.log", "compile-*.log", "export-*.log")
# By the name of their folder: the names that entries have, and what shows one to be ours.
_ENTRIES: dict[str, tuple[str, _Proof]] = {
    "host": (r"[0-9a-f]{24}(\.previous)?", _is_image),
    "work": (r"0{20}[0-9a-f]{4}(\.json|\.image)?", lambda p: p.with_suffix(".lock").is_file()),
    "extensions": (r"[0-9a-f]{64}(\.partial)?", _is_extension),
    "data": (r"[0-9a-f]{64}(\.checked|\.found|\.partial)?", _is_data),
    "git": (r"[0-9a-f]{16}", _holds(".git/hvd-ci-commit")),
    "logs": (r"[0-9a-f]{24}-[\w-]+", _holds(*_LOGS)),
    "bisect": (r"[0-9a-f]{16}", _holds("*/images/trial-*", "verdicts")),
    "passes": (r"[0-9a-f]{64}", lambda path: _starts(path, rb"[0-9a-f]{64}\nx\x9c")),
    "mount-points": (r"[0-9a-f]{64}", lambda path: _starts(path, rb'\["/')),
    "grown": (r"[\w-]+", lambda path: path.is_file() and not path.stat().st_size),
    # These are in downloads/.
    "pythons": (r"[0-9a-f]{16}", _holds("conda-meta")),
    "horovod": (r"[0-9a-f]{64}", _holds("*-*.whl", "*-*.tar.*", "*-*.zip", "*.partial")),
    "conda": (r".+-.+-.+", _is_conda_package),
    "repodata": (
        r"[0-9a-f]{8}\.(info\.json|json|lock|shards-cache-v\d+)|shards-v\d+",
        lambda path: path.suffix != ".json" or any(path.parent.glob(f"{path.name[:8]}.info.json")),
    ),
    "uv": (UV_BUCKET, Path.is_dir),
}


def own_entries(folder: Path) -> list[Path]:
    names, is_ours = _ENTRIES[folder.name]
    found = []
    for path in sorted(folder.glob("*")):
        with suppress(OSError):
            if re.fullmatch(names, path.name.removesuffix(EVICTED)) and not path.is_symlink():
                found += [path] if path.suffix == EVICTED or is_ours(path) else []
    return found


def compiled_objects() -> list[Path]:
    """Each of ccache's starts with its magic number."""
    paths = (cache_folder() / "ccache").glob("[0-9a-f][0-9a-f]/*")
    return [path for path in paths if _starts(path, rb"\xcc\xac")]
