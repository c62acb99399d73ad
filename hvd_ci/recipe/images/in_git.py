"""What git makes of images/: it should see what is to be committed, and nothing else."""

import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from hvd_ci.matrix.model import Matrix
from hvd_ci.support import git, progress
from hvd_ci.support.files import write_atomically

_HEADER = "# What hvd-ci writes here is not to be committed.\n"


def ignore(folder: Path, patterns: Iterable[str]) -> None:
    """Give a folder a .gitignore that also ignores itself, unless it has one."""
    if not os.path.lexists(path := folder / ".gitignore"):
        write_atomically(path, _HEADER + "".join(f"/{name}\n" for name in (path.name, *patterns)))


def stop_ignoring(folder: Path) -> None:
    with suppress(OSError):
        if (folder / ".gitignore").read_bytes().startswith(_HEADER.encode()):
            (folder / ".gitignore").unlink()


def _in_project(matrix: Matrix) -> bool:
    return matrix.images == matrix.project_images


def ignored(matrix: Matrix, paths: Sequence[Path]) -> list[Path]:
    """Return those of the paths that `git add` would pass over. They need not be there yet."""
    if not paths or not _in_project(matrix):
        return []
    names = "".join(f"{os.path.relpath(path.resolve(), matrix.root)}\0" for path in paths)
    answer = git.ask(matrix.root, "check-ignore", "-z", "--stdin", stdin=names)
    return [Path(os.path.normpath(matrix.root / name)) for name in answer.split("\0") if name]


def typed(path: Path) -> str:
    return shlex.quote(os.path.relpath(path))


def add_command(paths: Iterable[Path]) -> str:
    """Return a command that works wherever the rule is, and adds none of the project's pictures."""
    return f"git add -f {' '.join(map(typed, paths))}"


def move_remedy(matrix: Matrix) -> str:
    folder = ".hvd-ci" if matrix.output_folder != ".hvd-ci" else "_hvd-ci"
    return f"Set `output-folder: {folder}` in the matrix, which then keeps its locks there."


def warn_of_hidden(matrix: Matrix, paths: Sequence[Path]) -> None:
    """Warn if a clone would lack any of these files."""
    if not paths or not _in_project(matrix):
        return
    if matrix.images.resolve() != matrix.images:
        top = git.ask(matrix.root, "rev-parse", "--show-toplevel")
        if top and not matrix.images.resolve().is_relative_to(top):
            progress.warn(
                f"{matrix.images} leads out of the repository, so a clone would have no locks. "
                + move_remedy(matrix)
            )
    if hidden := ignored(matrix, paths):
        progress.warn(
            f"git ignores files that a clone needs. {move_remedy(matrix)} Or add them with:\n"
            f"  {add_command(hidden)}"
        )
