"""Which files of a Horovod tree the compiler may read, and which a release's wheel needs."""

from __future__ import annotations

from pathlib import PurePosixPath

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
    """What a release's setup.py needs to make a wheel of files that are compiled already."""
    top = path.parts[0]
    return top not in _NATIVE_FOLDERS and not top.endswith(".egg-info")


def is_native(path: PurePosixPath) -> bool:
    """In doubt a file is native: a needless compile is better than a stale extension."""
    top = path.parts[0]
    if top in _NATIVE_FOLDERS:
        return True
    if top.startswith(_PACKAGING) or top.endswith(".egg-info"):
        return False
    return path.suffix not in _NEVER_COMPILED
