from __future__ import annotations
import json
import re
import shlex
import sys
from pathlib import Path
from typing import Any, Collection, Mapping, NamedTuple
from ....guest.build import tool_output
from ....guest.build.common import PYTHON, ROOT, UV, read_layer
from ....guest.build.settings import REACHES_COMPILER, ROOT_MARK
from . import fake_cmake, sdist, setup_py
_MANNER = re.compile(
    r"-[jl]\d*|\d+|--parallel(=\d+)?|--jobs=\d+|VERBOSE=\w*|-[vsk]|--verbose|--clean-first"
    r"|--no-print-directory|--config(=\w+)?|Debug|Release|RelWithDebInfo|MinSizeRel"
    r"|-G(Ninja|Unix Makefiles)|CMAKE_BUILD_PARALLEL_LEVEL|CMAKE_GENERATOR|HOROVOD_CMAKE"
)
_TOOL_VARIABLES = re.compile(r"CC|CXX|AR|CPATH|CPLUS_INCLUDE_PATH|LIBRARY_PATH|CUDA\w+")
class Built(NamedTuple):
    request: dict[str, Any]
    left_out: list[str]
def _write_fake_cmake(home: Path, job: Mapping[str, Any]) -> Path:
    (cmake,) = [package for package in read_layer("conda-toolchain") if package["name"] == "cmake"]
    (home / "job.json").write_text(json.dumps({**job, "version": cmake["version"]}))
    words = [PYTHON, "-I", sys.argv[0], "builders.horovod.guest.fake_cmake", home]
    program = home / "bin/cmake"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {" ".join(shlex.quote(str(w)) for w in words)} "$@"\n')
    program.chmod(0o755)
    return program
def _read_by_cmake(tree: Path) -> set[str]:
    files = [tree / "CMakeLists.txt", *tree.glob("horovod/**/CMakeLists.txt")]
    text = "".join(p.read_text(errors="replace") for p in [*files, *tree.glob("cmake/**/*.cmake")])
    return set(re.findall(r"ENV\{(\w+)\}", text)) - {"PATH", "PYTHONPATH"}
def _changed(
    given: Mapping[str, str], seen: Mapping[str, str], read: Collection[str]
) -> dict[str, str | None]:
    return {
        name: seen.get(name)
        for name in sorted({*given, *seen})
        if given.get(name) != seen.get(name)
        and not _MANNER.fullmatch(name)
        and (name in read or REACHES_COMPILER.fullmatch(name) or _TOOL_VARIABLES.fullmatch(name))
    }
def _request(home: Path, env: Mapping[str, str], read: Collection[str]) -> dict[str, Any] | None:
    def portable(text: str) -> str:
        text = fake_cmake.OUTPUT.sub(r"-D\1=@HVD_CI_OUTPUT@", text)
        text = re.sub(re.escape(str(PYTHON)) + r"[\d.]*$", "@HVD_CI_PYTHON@", text)
        return text.replace(str(home / "horovod"), "@HVD_CI_TREE@").replace(str(ROOT), ROOT_MARK)
    calls = fake_cmake.read_calls(home)
    builds = [call["build"] for call in calls if "build" in call]
    if not builds:
        return None
    first, *others = (
        {
            "source": portable(call["source"]),
            "arguments": [portable(w) for w in call["arguments"] if not _MANNER.fullmatch(w)],
            "env": {n: v and portable(v) for n, v in _changed(env, call["env"], read).items()},
            "native": call["native"],
        }
        for call in calls
        if "build" not in call
    )
    if any(other != first for other in others):
        setup_py.fail("setup.py configures CMake in several ways, and hvd-ci can follow only one")
    return {**first, "builds": [[w for w in build if not _MANNER.fullmatch(w)] for build in builds]}
def build(
    home: Path,
    settings: Mapping[str, str],
    library: Path | None = None,
    copy_to: Path | None = None,
) -> Built:
    home = home.resolve()
    tree = home / "horovod"
    left_out = sdist.extract(tree)
    read = _read_by_cmake(tree)
    job = {"tree": tree, "library": library, "copy_to": copy_to}
    program = _write_fake_cmake(home, {name: path and str(path) for name, path in job.items()})
    env = {**setup_py.environment(home, settings), "HOROVOD_CMAKE": str(program)}
    command = [UV, "build", "--wheel", "--no-build-isolation", "--no-config", "--no-cache"]
    command += ["--offline", "--python", str(PYTHON), "--out-dir", "../dist"]
    code, output = tool_output.watch(command, tree, env)
    request = _request(home, env, read)
    if library or not request:
        setup_py.end_if_failed(code, output, left_out)
    if not request:
        setup_py.fail("setup.py never runs `cmake --build`, so pip would install no extension")
    return Built(request, left_out)
