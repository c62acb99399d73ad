"""The files of the project on which a suite's result depends."""

import glob
import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hvd_ci.engines import mount_points
from hvd_ci.matrix.model import Matrix, Suite
from hvd_ci.runner import project_files
from hvd_ci.runner.discovery import workdir_of
from hvd_ci.runner.project_files import Statuses
from hvd_ci.runner.units import Unit
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import cache_folder

# pytest and coverage.py look for these beside a test, and in the folders above it.
_SETTINGS = (
    *("conftest.py", "__init__.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "tox.ini", "setup.cfg", ".coveragerc", ".coveragerc.toml"),
)
_OF_A_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg", "MANIFEST.in", "src")
_NOT_INSTALLED = re.compile(r"tests?|docs?|examples|benchmarks")
_WORD = re.compile(r"[^\s=;&|<>()'\"`]+")


def require_matches(matrix: Matrix, suite: Suite) -> None:
    for at, entry in enumerate(suite.inputs or ()):
        if not _matches(matrix.root.resolve(), entry):
            line = suite.lines.get(f"inputs.{at}") or suite.lines.get("inputs", 1)
            raise BadInput(
                f"{matrix.path.name}:{line}: the input {entry!r} of the suite {suite.name} "
                "matches nothing",
                "`inputs` are files, folders or globs, relative to the matrix file.",
            )


def _matches(root: Path, entry: str) -> list[str]:
    literal = os.path.lexists(root / entry)
    names = [entry] if literal else glob.glob(entry, root_dir=root, recursive=True)  # noqa: PTH207
    return [os.path.normpath(root / name) for name in names]


class Inputs:
    """The project as it is now. Make another to look again."""

    def __init__(self, matrix: Matrix, results: Path) -> None:
        self._matrix = matrix
        self._root = matrix.root.resolve()
        self._results = str(results.resolve())

    def of(self, unit: Unit) -> Statuses:
        """The same for all units of its suite in its cell."""
        suite = unit.suite
        if suite.builtin and not suite.setup and suite.inputs is None:
            return {}
        paths = [*self._unasked(unit), *(self._all if suite.inputs is None else ())]
        for entry in suite.inputs or ():
            paths += self._files_in(_matches(self._root, entry))
        paths = [path for path in set(paths) if not self._is_ours(path)]
        found = project_files.statuses(paths).items()
        output = _own_output()
        return {path: it for path, it in found if (it[0].st_dev, it[0].st_ino) not in output}

    def _unasked(self, unit: Unit) -> Iterator[str]:
        """What counts whatever `inputs` says, since the suite cannot but read it."""
        suite = unit.suite
        workdir = self._root if suite.builtin else workdir_of(self._matrix, suite)
        named = (
            *(path.partition("::")[0] for path in unit.targets.paths),
            *unit.targets.likely_files,
        )
        tests = [os.path.normpath(workdir / name) for name in named]
        for path in tests:
            yield from self._files_in([path])
        folders = {up for path in tests for up in (Path(path), *Path(path).parents)}
        for folder in {*folders, workdir, *workdir.parents} if tests else ():
            if folder.is_dir():
                yield from (str(folder / name) for name in _SETTINGS)
        for word in _WORD.findall(" ".join(suite.args)):
            yield from self._unignored_in(os.path.normpath(workdir / word))
        for word in _WORD.findall(f"{suite.run or ''} {suite.setup or ''}"):
            if self._unignored_in(path := os.path.normpath(workdir / word)) == [path]:
                yield path
        for project in () if suite.builtin else unit.cell.requested.projects:
            yield from self._installed((self._root / project.path).resolve())

    def _installed(self, project: Path) -> list[str]:
        if project != self._root:
            return self._files_in([str(project)])
        packages = [path.parent.name for path in project.glob("*/__init__.py")]
        names = (*_OF_A_PROJECT, *(name for name in packages if not _NOT_INSTALLED.fullmatch(name)))
        return [path for name in names for path in self._unignored_in(str(project / name))]

    def _files_in(self, paths: Iterable[str]) -> list[str]:
        """What git ignores counts only where nothing else was named."""
        paths = list(paths)
        files = [file for path in paths for file in self._unignored_in(path)]
        return files or [
            file
            for path in map(Path, paths)
            for file in (project_files.unignored(path) if path.is_dir() else [str(path)])
        ]

    def _unignored_in(self, path: str) -> list[str]:
        at = bisect_left(self._all, path)
        if self._all[at : at + 1] == [path]:
            return [path]
        # "0" is the character after "/".
        return self._all[bisect_left(self._all, f"{path}/") : bisect_left(self._all, f"{path}0")]

    @cached_property
    def _all(self) -> list[str]:
        matrix, images = str(self._root / self._matrix.path.name), f"{self._root / 'images'}/"
        files = project_files.unignored(self._root)
        return sorted({path for path in files if path != matrix and not path.startswith(images)})

    def _is_ours(self, path: str) -> bool:
        if path in self._mount_points:
            with suppress(OSError):
                return Path(path).is_symlink() or not Path(path).stat().st_size
        return path.startswith(self._cache) or project_files.is_result(path, self._results)

    @cached_property
    def _cache(self) -> tuple[str, ...]:
        return () if self._root.is_relative_to(cache_folder()) else (f"{cache_folder()}/",)

    @cached_property
    def _mount_points(self) -> set[str]:
        """Where a launch has an empty file or a link stand in for data."""
        return {
            str(mount_points.resolved(workdir_of(self._matrix, suite) / data.path))
            for suite in self._matrix.suites
            for data in suite.data
        }


def _own_output() -> set[tuple[int, int]]:
    """The files to which a shell has sent this command's output."""
    found = set()
    for descriptor in (1, 2):
        with suppress(OSError):
            status = os.fstat(descriptor)
            found.add((status.st_dev, status.st_ino))
    return found
