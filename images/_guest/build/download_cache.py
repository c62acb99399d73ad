from __future__ import annotations
import contextlib
import tempfile
from pathlib import Path
from typing import Any, Iterator
from .common import ON_HOST, ROOT, downloads
def is_worth_keeping(package: dict[str, Any]) -> bool:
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
    if keep:
        yield downloads(client)
        return
    with tempfile.TemporaryDirectory(dir=str(ROOT)) as temporary:
        yield Path(temporary)
