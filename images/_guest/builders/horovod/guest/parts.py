from __future__ import annotations
import os
import shutil
from pathlib import Path, PurePosixPath
from typing import Callable
_NATIVE_FOLDERS = ("cmake", "third_party")
_NEVER_COMPILED = (".py", ".pyi", ".pyc", ".typed", ".md", ".rst")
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
    top = path.parts[0]
    return top not in _NATIVE_FOLDERS and not top.endswith(".egg-info")
def is_native(path: PurePosixPath) -> bool:
    top = path.parts[0]
    if top in _NATIVE_FOLDERS:
        return True
    if top.startswith(_PACKAGING) or top.endswith(".egg-info"):
        return False
    return path.suffix not in _NEVER_COMPILED
def files_in(tree: Path) -> list[str]:
    paths = (f"{folder}/{name}" for folder, _, names in os.walk(tree) for name in names)
    start = len(str(tree)) + 1
    return sorted(path[start:] for path in filter(os.path.isfile, paths))
def copy(tree: Path, target: Path, wanted: Callable[[PurePosixPath], bool]) -> None:
    for relative in filter(wanted, map(PurePosixPath, files_in(tree))):
        (target / relative).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(tree / relative, target / relative)
