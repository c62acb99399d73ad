"""Runs at the start of every Python process of a project's suite, by way of PYTHONPATH.

It puts the project before installed packages, except for a `horovod` folder in it: a checkout's
sources have no compiled extensions, and the cell's own Horovod is what is being tested. What
only the project's build makes still comes from the installed project.
"""

from __future__ import annotations

import os
import site
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec

TYPE_CHECKING = False  # `typing` is slow to import.
if TYPE_CHECKING:
    from typing import Sequence

PROJECT_VARIABLE = "HVD_CI_PROJECT"
# The file in which harness/beside.py says what that is.
BUILT_VARIABLE = "HVD_CI_BUILT"


class InstalledHorovod:
    def __init__(self, folders: list[str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, self._folders) if name == "horovod" else None


class BuiltModules:
    def __init__(self, layout: str, folders: list[str]) -> None:
        import json

        with open(layout, encoding="ascii") as file:  # noqa: PTH123
            found = json.load(file)
        self._generated, self._whole = set(found["generated"]), found["whole"]
        self._folders = folders

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        top, *below = parts = name.split(".")
        if top not in self._whole and name not in self._generated:
            return None
        built = PathFinder.find_spec(name, ["/".join([f, *parts[:-1]]) for f in self._folders])
        if not built or not built.submodule_search_locations:
            return built
        if top in self._whole and built.origin:
            # It may look for its libraries and data beside its `__file__`. Tests that the wheel
            # leaves out are still found.
            built.submodule_search_locations.append("/".join([self._whole[top], *below]))
            return built
        return None if PathFinder.find_spec(name, path) else built


def add_project(project: str) -> None:
    """After the standard library, as if the project were installed."""
    installed = {*site.getsitepackages(), site.getusersitepackages()}
    first = next((at for at, entry in enumerate(sys.path) if entry in installed), len(sys.path))
    sys.path[first:first] = [project, f"{project}/src"]


def _start() -> None:
    # The script's folder and the working folder are not on sys.path yet.
    added = {os.path.realpath(entry) for entry in os.getenv("PYTHONPATH", "").split(os.pathsep)}
    installed = [entry for entry in sys.path if os.path.realpath(entry) not in added]
    sys.meta_path.insert(0, InstalledHorovod(installed))
    if os.getenv(BUILT_VARIABLE):
        sys.meta_path.insert(1, BuiltModules(os.environ[BUILT_VARIABLE], installed))

    here = os.path.dirname(__file__)  # noqa: PTH120 (pathlib is slow to import)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    project = os.getenv(PROJECT_VARIABLE)
    if project:
        add_project(project)

    hidden = PathFinder.find_spec("sitecustomize")
    if hidden and hidden.loader and hidden.origin != __file__:
        hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize":
    _start()
