from __future__ import annotations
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
def copy(tree: Path, target: Path, wanted: Callable[[PurePosixPath], bool]) -> None:
    for path in filter(Path.is_file, tree.rglob("*")):
        relative = PurePosixPath(path.relative_to(tree))
        if wanted(relative):
            (target / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, target / relative)
