from __future__ import annotations
import json
import re
from pathlib import Path
from typing import Any, Collection
from .....guest.build.common import PYTHON, ROOT
from .....guest.build.settings import ROOT_MARK
from .. import setup_py
_FLAGS = {
    "RELWITHDEBINFO": "-O2 -DNDEBUG",
    "RELEASE": "-O3 -DNDEBUG",
    "MINSIZEREL": "-Os -DNDEBUG",
    "DEBUG": "-g",
}
def _of_a_release(tree: Path) -> dict[str, Any]:
    knows_both = "RELWITHDEBINFO" in (tree / "cmake/Utilities.cmake").read_text()
    kind = "RelWithDebInfo" if knows_both else "Release"
    arguments = [
        f"-DCMAKE_BUILD_TYPE={kind}",
        f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY_{kind.upper()}=@HVD_CI_OUTPUT@",
        "-DPYTHON_EXECUTABLE=@HVD_CI_PYTHON@",
        "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
        *([] if knows_both else ["-DCMAKE_CXX_FLAGS_RELEASE=-O3 -DNDEBUG -g0"]),
    ]
    return {"source": "@HVD_CI_TREE@", "arguments": arguments, "env": {}, "builds": [[]]}
class Request:
    def __init__(self, asked: Path | None, tree: Path, output: Path) -> None:
        self._asked: dict[str, Any] = (
            json.loads(asked.read_text())["request"] if asked else _of_a_release(tree)
        )
        self._places = {ROOT_MARK: ROOT, "@HVD_CI_TREE@": tree, "@HVD_CI_OUTPUT@": output}
    def _placed(self, text: str, python: Path = PYTHON) -> str:
        for mark, path in {**self._places, "@HVD_CI_PYTHON@": python}.items():
            text = text.replace(mark, str(path))
        return text
    def _defined(self, name: str) -> str | None:
        found = (re.fullmatch(rf"-D{name}(?::\w+)?=(.*)", w) for w in self._asked["arguments"])
        values = [match[1] for match in found if match]
        return self._placed(values[-1]) if values else None
    def environment(self, env: dict[str, str]) -> dict[str, str]:
        changed = {**env, **self._asked["env"]}
        return {name: self._placed(value) for name, value in changed.items() if value is not None}
    def configure(self, python: Path, more_flags: str) -> list[str]:
        words = [
            self._placed(w, python) for w in (self._asked["source"], *self._asked["arguments"])
        ]
        kind = (self._defined("CMAKE_BUILD_TYPE") or "").upper()
        own = self._defined(f"CMAKE_CXX_FLAGS_{kind}")
        flags = _FLAGS.get(kind, "") if own is None else own
        return [*words, f"-DCMAKE_CXX_FLAGS_{kind}={flags} {more_flags}"]
    def builds(self, switched_off: Collection[str]) -> list[list[str]]:
        builds = []
        for words in self._asked["builds"]:
            kept = [self._placed(word) for word in words if word not in switched_off]
            if not re.search(r"(^| )(-t|--target)( -|$)", " ".join(kept)):
                builds.append(kept)
        if not builds:
            setup_py.fail("setup.py does not build this extension's CMake target")
        return builds
