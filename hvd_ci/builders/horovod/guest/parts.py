"""Which files of a Horovod tree the compiler may read, and which a release's wheel needs."""

from __future__ import annotations

import os
import shutil
from pathlib import Path, PurePosixPath
from typing import Callable

_NATIVE_FOLDERS = ("cmake", "third_party")
_NEVER_COMPILED = (".py", ".pyi", ".pyc", ".typed", ".md", ".rst")
# setuptools writes or adds these, differently from one of its releases to the next.
_PACKAGING = (
    "PKG-INFO",
    "setup.cfg",
    "LICENSE",
    "LICENCE",
    "NOTICE",
    "COPYING",
    "AUTHORS",
    "README",
)


def is_packaged(path: PurePosixPath) -> bool:
    """Tell what a release's setup.py needs to pack files that are compiled already."""
    top = path.parts[0]
    return top not in _NATIVE_FOLDERS and not top.endswith(".egg-info")


def is_native(path: PurePosixPath) -> bool:
    """Tell what the compiler may read. In doubt it may, or an extension could be stale."""
    top = path.parts[0]
    if top in _NATIVE_FOLDERS:
        return True
    if top.startswith(_PACKAGING) or top.endswith(".egg-info"):
        return False
    return path.suffix not in _NEVER_COMPILED


def files_in(tree: Path) -> list[str]:
    """List a tree's files by relative path. Horovod has thousands, and `rglob` is slow."""
    paths = (f"{folder}/{name}" for folder, _, names in os.walk(tree) for name in names)
    start = len(str(tree)) + 1
    return sorted(path[start:] for path in filter(os.path.isfile, paths))


def copy(tree: Path, target: Path, wanted: Callable[[PurePosixPath], bool]) -> None:
    for relative in filter(wanted, map(PurePosixPath, files_in(tree))):
        (target / relative).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(tree / relative, target / relative)
