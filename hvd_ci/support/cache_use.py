"""What the cache's size limit needs to know: what was used when, and whether there is more."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hvd_ci.support import fingerprint
from hvd_ci.support.files import cache_folder, write_atomically

# For what no engine made.
NO_ENGINE = "none"


@dataclass(frozen=True)
class Stored:
    """Something that can be fetched or made again."""

    # In seconds since 1970.
    used: float
    # Bytes, by a name for them. Hard links in several entries have the same one.
    parts: Mapping[object, int]
    remove: Callable[[], None]

    @classmethod
    def of_files(cls, paths: Iterable[Path], remove: Callable[[], None]) -> "Stored":
        found, now = list(_statuses(paths)), time.time()
        # An archive may give its files any date.
        used = max((each.st_mtime for each in found if each.st_mtime <= now), default=0.0)
        return cls(used, {(it.st_dev, it.st_ino): it.st_blocks * 512 for it in found}, remove)


def _statuses(paths: Iterable[Path]) -> Iterator[os.stat_result]:
    for path in paths:
        with suppress(OSError):
            yield (own := path.lstat())
            if stat.S_ISDIR(own.st_mode):
                yield from fingerprint.listing(path).values()


def mark_used(*paths: Path) -> None:
    for path in paths:
        with suppress(OSError):
            os.utime(path)


def growth_notes() -> Path:
    return cache_folder() / "grown"


def mark_grown(engine: str = NO_ENGINE) -> None:
    """Measuring the cache takes seconds, so only this makes a command do it before it ends."""
    with suppress(OSError):
        write_atomically(growth_notes() / engine, "")
