"""List the entries of the cache folder that the size limit may remove."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from hvd_ci.build import history
from hvd_ci.engines.host import images
from hvd_ci.lock.download_cache import DownloadCache
from hvd_ci.support.cache_layout import EVICTED, Policy, folders_with, own_entries
from hvd_ci.support.cache_use import CacheEntry
from hvd_ci.support.files import cache_folder, remove_tree


def _by_key(parent: Path) -> Iterable[list[Path]]:
    """Group a folder's entries by their key, so that a file goes together with its stamp."""
    pieces = defaultdict(list)
    for path in own_entries(parent):
        pieces[path.name.partition(".")[0]].append(path)
    return pieces.values()


def _remove(paths: list[Path]) -> None:
    for path in paths:
        if path.parent == images.images_folder():
            history.forget(str(path / images.PYTHON))
            images.remove(path)
        elif os.path.lexists(path):
            # In one move, since a client takes half a download for a whole one.
            aside = path.with_name(path.name.removesuffix(EVICTED) + EVICTED)
            if aside != path:
                remove_tree(aside)
                with suppress(OSError):
                    path.rename(aside)
            remove_tree(aside)


def entries() -> Iterator[CacheEntry]:
    cache = cache_folder()
    keyed = (piece for name in folders_with(Policy.EVICT) for piece in _by_key(cache / name))
    for paths in (*keyed, *DownloadCache(cache / "downloads").evictable()):
        yield CacheEntry.of_files(paths, partial(_remove, paths))
