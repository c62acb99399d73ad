"""Decide which downloads stay in the cache after a step.

On the host an image is hard links into the cache, so keeping costs nothing. In a container the
cache holds a second copy of what the step's layer keeps anyway. That pays only for a download
which goes into several layers, so one is kept from the second time that it is asked for.
"""

from __future__ import annotations

import contextlib
import tempfile
from pathlib import Path
from typing import Any, Iterator

from .common import ON_HOST, ROOT, downloads


def is_worth_keeping(package: dict[str, Any]) -> bool:
    """Return whether a download goes into the lasting cache. Asking counts as a use."""
    if ON_HOST:
        return True
    note = downloads("asked") / package["file"]
    note.parent.mkdir(parents=True, exist_ok=True)
    try:
        note.touch(exist_ok=False)
    except FileExistsError:
        return True
    return False


@contextlib.contextmanager
def cache_for(client: str, keep: bool) -> Iterator[Path]:
    """Give the client's lasting cache folder, or one that goes when the block ends."""
    if keep:
        yield downloads(client)
        return
    # On the layer's own file system, where installing is linking.
    with tempfile.TemporaryDirectory(dir=str(ROOT)) as temporary:
        yield Path(temporary)
