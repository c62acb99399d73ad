"""The files that a cell's variables name: keyed by content, and copied into the build."""

import json
import os
import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hvd_ci.guest.build.settings import INDEX, ROOT_MARK
from hvd_ci.matrix.axes import Checkout, GitRef
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.matrix.problems import line_with
from hvd_ci.sources import gitignore, snapshot
from hvd_ci.sources.files import is_results, is_tool_output, list_files
from hvd_ci.spec import env_paths, runtime_env
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput

LIMIT_BYTES = 2**30
# Deep enough that a path such as ../../x stays among the copies, and its neighbours beside it.
_PROJECT = "project/_/_/_/_/_/_"
_SOURCE = re.compile(r".*\.(cmake|h|hh|hpp|inc|inl|cuh|lds|map|a|so)")
# In a CMake file or a script, a path from that file's own folder.
_BESIDE = re.compile(
    r"""(?:\$\{CMAKE_CURRENT_LIST_DIR\}|\$\(dirname "?\$0"?\)"?|\$\{0%/\*\})([^\s"');]*)"""
)
_INCLUDED = re.compile(r'#\s*include\s*"([^"/][^"]*)"')
_ABSOLUTE = re.compile(
    r"""(?P<as>-[IL] ?|-isystem ?|_directories\("?|[\s"(=<])(?P<path>/[^\s"');>]+)"""
)


@dataclass(frozen=True)
class EnvFiles:
    files: snapshot.Snapshot
    # Absolute paths that are left to the system in which the compiler runs.
    of_system: tuple[str, ...]

    @cached_property
    def digest(self) -> str:
        return snapshot.digest(self.files)


class _Reader:
    def __init__(self, matrix: Matrix, cell: Cell, own_system: bool) -> None:
        self._matrix, self._cell, self._own_system = matrix, cell, own_system
        self._variable = ""
        self._read: dict[Path, snapshot.File] = {}
        self._followed: set[str] = set()
        self.files: dict[str, snapshot.File | None] = {}
        self.marked: list[str] = []
        self.of_system: list[str] = []

    def variable(self, name: str, value: str) -> str:
        self._variable = name
        return env_paths.in_variable(name, value, self._replace)

    def _at(self, path: str) -> str:
        where = line_with([self._matrix.path], self._variable, path)
        return f"{where}: {self._variable} names {path}"

    def _replace(self, path: str, required: bool) -> str:
        if env_paths.is_in_image_root(path):
            return ROOT_MARK + path.removeprefix(str(runtime_env.IMAGE_ROOT))
        of_image = self._own_system and env_paths.is_system(path)
        if not of_image and os.path.exists(self._matrix.root / path):  # noqa: PTH110 (never raises)
            if self._is_ignored_file(path):
                raise BadInput(
                    f"{self._at(path)}, which git ignores, and so no build gets", gitignore.REMEDY
                )
            return f"{ROOT_MARK}/build/inputs/{self._take(path, required)}"
        if path.startswith("/"):
            self.of_system.append(path)
        # CMake also looks for a toolchain file in Horovod's source.
        in_source = isinstance(self._cell.horovod, Checkout | GitRef) or self._cell.patches
        if required and not path.startswith("/") and not in_source:
            raise BadInput(
                f"{self._at(path)}, which is not in {self._matrix.root}",
                "Give a path relative to the matrix, or an absolute one.",
            )
        if "/" in path and "$" not in path and not (path.startswith("/") and self._own_system):
            progress.warn(f"{self._at(path)}, which is not there to be copied into the build")
        return path

    def _is_ignored_file(self, path: str) -> bool:
        file = self._matrix.root / path
        return file.is_file() and gitignore.is_ignored(file, self._matrix.root)

    def _skip(self, path: Path) -> bool:
        is_output = is_tool_output(path) or is_results(path)
        return is_output or path == self._matrix.project_images

    def _within_limit(self, start: Path) -> list[Path] | None:
        found, sizes = [], {real: len(file.content) for real, file in self._read.items()}
        total = sum(sizes.values())
        for each in list_files(start, self._skip, gitignore=self._matrix.root):
            found.append(each)
            if each.is_file() and (real := each.resolve()) not in sizes:
                total += sizes.setdefault(real, each.stat().st_size)
            if total > LIMIT_BYTES:
                return None
        return found

    def _take(self, path: str, maybe_flags: bool = False) -> str:
        """Copy a file or folder, and return the name of the copy."""
        top = "machine" if path.startswith("/") else _PROJECT
        name = posixpath.normpath(f"{top}/{path}")
        if not name.startswith(top.partition("/")[0]):
            raise BadInput(f"{self._at(path)}, which is too far up", "Give an absolute path.")
        if name in self._followed:
            return name
        self._followed.add(name)
        start = self._matrix.root / path
        if (found := self._within_limit(start)) is None:
            raise BadInput(
                f"{self._at(path)}, which is more than a build can copy (1 GiB in all)",
                "Name only the files or folders that the compiler needs, or have the cell's "
                "`base` or `apt` provide them.",
            )
        for each in found:
            if each.is_file() and (real := each.resolve()) not in self._read:
                self._read[real] = snapshot.read(each)
            copy = posixpath.normpath(f"{name}/{each.relative_to(start)}")
            self.files.setdefault(copy, self._read.get(each.resolve()))
        if file := self.files.get(name):
            self._follow(path, name, file, maybe_flags)
        elif start.is_dir():
            self._follow_out_of(path, name)
        return name

    def _take_beside(self, path: str, names: list[str]) -> None:
        for name in names:
            beside = posixpath.normpath(f"{posixpath.dirname(path) or '.'}/{name}")
            # What follows a variable is unknown, so the folder before it counts whole.
            beside = posixpath.dirname(beside.partition("$")[0]) or "." if "$" in name else beside
            there = os.path.exists(self._matrix.root / beside)  # noqa: PTH110
            if there and not self._is_ignored_file(beside):
                self._take(beside)

    def _follow_out_of(self, path: str, name: str) -> None:
        """Take the headers outside a folder that those inside it include."""
        for copy, file in list(self.files.items()):
            if file and copy.startswith(f"{name}/") and b'"../' in file.content:
                included = _INCLUDED.findall(file.content.decode(errors="replace"))
                outward = [each for each in included if each.startswith("../")]
                self._take_beside(path + copy.removeprefix(name), outward)

    def _follow(self, path: str, name: str, file: snapshot.File, maybe_flags: bool) -> None:
        """Take the files that this one names in turn."""
        if b"\0" in file.content:
            return
        text = new = os.fsdecode(file.content)
        if maybe_flags and self._variable not in ("CMAKE_TOOLCHAIN_FILE", "HOROVOD_CMAKE"):
            new = env_paths.in_flags(text, self._replace)
        else:
            self._take_beside(path, [*_BESIDE.findall(text), *_INCLUDED.findall(text)])
            if not text.startswith("#!"):
                new = _ABSOLUTE.sub(self._absolute, text)
        if new != text:
            self.files[name] = snapshot.File(os.fsencode(new), file.executable)
            self.marked.append(name)

    def _absolute(self, found: re.Match[str]) -> str:
        path = found["path"]
        is_input = len(found["as"]) > 1 or _SOURCE.fullmatch(path)
        if is_input and not env_paths.is_system(path) and os.path.exists(path):  # noqa: PTH110
            return found["as"] + self._replace(path, False)
        return found[0]


def read(matrix: Matrix, cell: Cell, own_dockerfile: bool) -> EnvFiles:
    reader = _Reader(matrix, cell, own_dockerfile or env_paths.has_own_system(cell))
    given = env_paths.compiler_variables(cell).items()
    env = {name: new for name, old in given if (new := reader.variable(name, old)) != old}
    index = snapshot.File(json.dumps({"env": env, "marked": reader.marked}).encode())
    return EnvFiles({**reader.files, INDEX: index}, tuple(reader.of_system))
