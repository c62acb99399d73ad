"""Noticing that a folder has changed, without reading its files."""

import hashlib
import os
import stat
from collections.abc import Mapping
from pathlib import Path

from hvd_ci.support.files import write_atomically

_SEAL = ".hvd-ci-seal"
Listing = dict[str, os.stat_result]


def listing(folder: Path) -> Listing:
    """Everything in it by relative path, a folder before what it holds. Links are not followed."""
    found: Listing = {}
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        with os.scandir(f"{folder}/{prefix}") as entries:
            for entry in entries:
                status = found[prefix + entry.name] = entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    waiting.append(f"{prefix}{entry.name}/")
    return found


def signature(status: os.stat_result) -> str:
    """The inode's change time is left out, since each new hard link to a file moves it."""
    if stat.S_ISDIR(status.st_mode):
        return str(status.st_mode)
    return f"{status.st_mode} {status.st_size} {status.st_mtime_ns}"


def of_listing(found: Mapping[str, os.stat_result]) -> str:
    lines = sorted(f"{path}\0{signature(status)}" for path, status in found.items())
    return hashlib.sha256(os.fsencode("\0".join(lines))).hexdigest()


def _of_sources(folder: Path) -> bytes:
    """Without bytecode, which Python adds as it goes."""
    found = listing(folder).items()
    return of_listing({p: s for p, s in found if p != _SEAL and "__pycache__" not in p}).encode()


def seal(folder: Path) -> None:
    write_atomically(folder / _SEAL, _of_sources(folder))


def is_sealed(folder: Path) -> bool:
    """It is as it was when it was sealed."""
    try:
        return (folder / _SEAL).read_bytes() == _of_sources(folder)
    except OSError:
        return False
