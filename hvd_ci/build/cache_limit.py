"""Keep the cache under its size limit, by removing what was used longest ago."""

import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from hvd_ci.matrix import values
from hvd_ci.support import progress
from hvd_ci.support.cache_layout import own_entries
from hvd_ci.support.cache_use import CacheEntry, growth_notes
from hvd_ci.support.errors import BadInput, HvdCiError
from hvd_ci.support.files import cache_in_use, lock_file, try_lock

VARIABLE, DEFAULT = "HVD_CI_CACHE_SIZE", "50gb"
_GIB = 2**30
# File times come from a coarser clock.
_SLACK_SECONDS = 0.05


def limit_bytes() -> int | None:
    """Return the limit, or None if the user has turned it off."""
    given = os.environ.get(VARIABLE, "").strip() or DEFAULT
    try:
        return None if given.lower() == "none" else values.size(given)
    except ValueError as error:
        raise BadInput(f"{VARIABLE}: {error}", "Or write none, for no limit.") from None


def to_evict(
    stored: Iterable[CacheEntry], limit: int, since: float
) -> tuple[list[CacheEntry], int]:
    """Return the entries to remove, oldest first, and the bytes that stay.

    An entry that was used after `since` stays whatever its size.
    """
    kept: dict[object, int] = {}
    evicted: list[CacheEntry] = []
    total = 0
    for entry in sorted(stored, key=lambda each: -each.last_used):
        more = sum(size for part, size in entry.sizes.items() if part not in kept)
        # A download that an image is made of adds only its folders.
        is_shared = 10 * more < sum(entry.sizes.values())
        fits = total + more <= limit and (is_shared or not evicted)
        if entry.last_used >= since or fits:
            kept.update(entry.sizes)
            total += more
        else:
            evicted.append(entry)
    return evicted[::-1], total


def _of_engine(name: str) -> list[CacheEntry]:
    from hvd_ci.engines.registration import registered

    with suppress(HvdCiError, KeyError):
        return list(registered()[name].connect().build_cache())
    return []


def _trim(limit: int, since: float) -> None:
    from hvd_ci.build.cache_entries import entries

    notes = own_entries(growth_notes())
    engines = [note.name for note in notes]
    stored = [*entries(), *(each for name in engines for each in _of_engine(name))]
    evicted, total = to_evict(stored, limit, since)
    for entry in evicted:
        entry.remove()
    for note in notes:
        note.unlink()
    allowed = f"{limit / _GIB:.3g} GB ({VARIABLE})"
    if evicted:
        before = sum({k: size for each in stored for k, size in each.sizes.items()}.values())
        freed = f"{(before - total) / _GIB:.3g} GB"
        progress.say(f"cache: removed the {freed} used longest ago, as its limit is {allowed}")
    if total > limit:
        progress.warn(
            f"this run alone used {total / _GIB:.3g} GB of cache, and the limit is {allowed}"
        )


@contextmanager
def trim_cache_on_exit() -> Iterator[None]:
    """Trim the cache when the block ends, unless another command is still running."""
    limit, since = limit_bytes(), time.time() - _SLACK_SECONDS
    with ExitStack() as held:
        lock = None
        # The command says what is wrong with the cache, if it needs one.
        with suppress(OSError, HvdCiError):
            lock = held.enter_context(lock_file("commands").open("a"))
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield
        if lock and limit and own_entries(growth_notes()) and try_lock(lock):
            with suppress(OSError, HvdCiError), cache_in_use(alone=True):
                _trim(limit, since)
