"""Record what the cache's size limit needs: when each entry was used, and whether it has grown."""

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
class CacheEntry:
    """Something that the size limit may remove, since it can be fetched or made again."""

    # In seconds since 1970.
    last_used: float
    # Bytes, by a name for them. Hard links in several entries have the same one.
    sizes: Mapping[object, int]
    remove: Callable[[], None]

    @classmethod
    def of_files(cls, paths: Iterable[Path], remove: Callable[[], None]) -> "CacheEntry":
        """Measure an entry that consists of these files and folders."""
        statuses, now = list(_statuses(paths)), time.time()
        # An archive may give its files any date.
        used = max((each.st_mtime for each in statuses if each.st_mtime <= now), default=0.0)
        return cls(used, {(it.st_dev, it.st_ino): it.st_blocks * 512 for it in statuses}, remove)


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
    """Return the folder with a note for each engine that has added to the cache."""
    return cache_folder() / "grown"


def mark_grown(engine: str = NO_ENGINE) -> None:
    """Have this command trim the cache before it ends. Others skip that, as it takes seconds."""
    with suppress(OSError):
        write_atomically(growth_notes() / engine, "")
