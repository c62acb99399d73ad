"""List the files of a user's folder, and say which of them tools have left there.

Every build, key and view lists through this module. docs/explanation/sources.md has a table of
what each leaves out.
"""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from hvd_ci.sources.gitignore import Ignored
from hvd_ci.support.errors import BadInput

PathTest = Callable[[Path], bool]

_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_CACHE_AND_BUILD_MARKS = ("CACHEDIR.TAG", "CMakeCache.txt", "meson-info")
_RESULTS_MARK = "cells/*/cell.json"
_TOOL_OUTPUT = re.compile(r"\.(git|nox|tox|eggs)|__pycache__|_skbuild|.*\.egg-info")
_LITTER = re.compile(
    r"\.(hg|idea|vscode|coverage|DS_Store|\w+_cache|hypothesis)|.*(\.pyc|\.sw[op]|~)"
)
_COMPILED_IN_PLACE = re.compile(r".*\.(o|(cpython-[\w-]+|abi3)\.so)")


def is_environment(folder: Path) -> bool:
    """Tell a virtual or conda environment, whatever its name."""
    return any(os.path.lexists(folder / mark) for mark in _ENVIRONMENT_MARKS)


def is_tool_output(path: Path) -> bool:
    """Tell what no build may see: git's folder, an environment, a cache or a build tree."""
    if _TOOL_OUTPUT.fullmatch(path.name):
        return True
    marks = (*_ENVIRONMENT_MARKS, *_CACHE_AND_BUILD_MARKS)
    return _is_open_folder(path) and any(os.path.lexists(path / mark) for mark in marks)


def is_litter(path: Path) -> bool:
    """Tell what must not change a key: tools' output, and what editors and test runs leave."""
    return bool(_LITTER.fullmatch(path.name)) or is_tool_output(path) or is_results(path)


def is_results(path: Path) -> bool:
    """Tell a results folder of hvd-ci, whatever its name."""
    return _is_open_folder(path) and any(path.glob(_RESULTS_MARK))


def _is_open_folder(path: Path) -> bool:
    return os.access(path, os.R_OK | os.X_OK) and path.is_dir()


def is_compiled_in_place(path: Path) -> bool:
    """Tell an object or an extension module, such as `build_ext --inplace` leaves."""
    return bool(_COMPILED_IN_PLACE.fullmatch(path.name))


def refuse_unreadable(path: Path, error: OSError) -> NoReturn:
    raise BadInput(
        f"cannot read {path}, which a build needs: {error.strerror}", "Make it readable."
    ) from error


def pass_over(path: Path, error: OSError) -> None:
    """Take a folder that cannot be listed as empty."""


def list_files(
    start: Path,
    skip: PathTest = lambda _: False,
    *,
    gitignore: Path | None = None,
    enter: PathTest | None = None,
    on_error: Callable[[Path, OSError], None] = refuse_unreadable,
) -> Iterator[Path]:
    """Yield `start` and all in it, sorted, with each folder before what it holds.

    `skip` leaves a file or a whole folder out. With the project's folder as `gitignore`, so does
    git. By default links are followed unless they lead in a circle, and only files and folders
    are yielded. With `enter`, links are yielded as they are, like the folders that it refuses.
    """
    is_ignored = Ignored(start, gitignore) if gitignore else lambda _: False

    def walk(path: Path, above: tuple[str, ...]) -> Iterator[Path]:
        # os.path does not raise on a long or forbidden name, as Path does.
        is_folder = os.path.isdir(path)  # noqa: PTH112
        if enter:
            yield path
            if not is_folder or (path != start and (path.is_symlink() or not enter(path))):
                return
        elif is_folder and (real := os.path.realpath(path)) not in above:
            yield path
            above = (*above, real)
        else:
            if os.path.isfile(path):  # noqa: PTH113
                yield path
            return
        try:
            children = sorted(path.iterdir())
        except OSError as error:
            on_error(path, error)
            return
        for child in children:
            if not (skip(child) or is_ignored(child)):
                yield from walk(child, above)

    return walk(start, ())


def entries_in(
    folder: Path,
    enter: Callable[[os.DirEntry[str]], bool] = lambda _: True,
    on_error: Callable[[Path, OSError], None] = refuse_unreadable,
) -> Iterator[os.DirEntry[str]]:
    """Yield all in a folder in any order, each folder before what it holds, and follow no link.

    Unlike `list_files`, it costs nothing for the entries that the caller does not wait for.
    """
    waiting = [str(folder)]
    while waiting:
        try:
            with os.scandir(path := waiting.pop()) as entries:
                for entry in entries:
                    yield entry
                    if entry.is_dir(follow_symlinks=False) and enter(entry):
                        waiting.append(entry.path)
        except OSError as error:
            on_error(Path(path), error)
