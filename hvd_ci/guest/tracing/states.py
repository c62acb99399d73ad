"""What a launch learnt from a path, as a text that differs whenever that does.

The tracer takes it as the launch reads. The runner takes it again, to see whether a pass holds.
"""

from __future__ import annotations

import hashlib
import os
import stat
from typing import Callable

# How a path was used. Its KIND is all that matters of a file that is overwritten.
KIND, CONTENT, LISTING = "kind", "content", "listing"
# A file of the project's wheel, by its name there. The runner knows its state.
OF_WHEEL = "wheel"
# The files after these, a data set perhaps, go by their size and times.
MOST_BYTES_HASHED = 2**29
_STAMPED = "stamp "


def stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def is_stamp(state: str) -> bool:
    return state.startswith(_STAMPED)


def state_of(use: str, path: str, digest: Callable[[str, os.stat_result], str | None]) -> str:
    """Describe a path for a KIND or CONTENT use. `digest` may decline a file."""
    try:
        link = f" to {os.readlink(path)}"
    except OSError:
        link = ""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return ("folder" if stat.S_ISDIR(status.st_mode) else "special") + link
        if use == KIND:
            return f"file{link}"
        # A `stat` counts as a read: with it make and Python decide that they need not read.
        content = digest(path, status) or _STAMPED + stamp(status)
    except OSError:
        return f"absent{link}"
    # As in git: the other bits follow each machine's umask.
    executable = " executable" if status.st_mode & stat.S_IXUSR else ""
    return content + executable + link


def listing_of(path: str, left_out: Callable[[str], bool]) -> dict[str, bool]:
    """Map each name in a folder to whether it is a folder."""
    try:
        with os.scandir(path) as entries:
            return {each.name: each.is_dir() for each in entries if not left_out(each.name)}
    except OSError:
        return {}


def state_of_listing(listing: dict[str, bool]) -> str:
    return hashlib.sha256(ascii(sorted(listing.items())).encode()).hexdigest()


def digest_of(path: str) -> str | None:
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            for block in iter(lambda: file.read(2**20), b""):
                digest.update(block)
    except PermissionError:
        return None
    return digest.hexdigest()
