"""Putting what is no part of images/ where a plain `docker compose build` looks for it."""

from collections.abc import Callable, Mapping
from pathlib import Path

from hvd_ci.matrix.model import Cell, Checkout, GitRef, Matrix
from hvd_ci.recipe.images import user_template
from hvd_ci.sources import env_files, snapshot
from hvd_ci.sources.horovod_source import Tree, staged_path
from hvd_ci.sources.package_source import SourceTree
from hvd_ci.spec import env_paths
from hvd_ci.support.files import write_atomically


def _stage(path: Path, digest: str, archive: Callable[[], bytes]) -> None:
    stamp = path.with_suffix(".digest")
    if not (path.exists() and stamp.exists() and stamp.read_bytes() == digest.encode()):
        stamp.unlink(missing_ok=True)
        write_atomically(path, archive())
        write_atomically(stamp, digest)


def stage(matrix: Matrix, cell: Cell, tree: Tree | None) -> None:
    """A checkout or git ref of Horovod."""
    if tree and isinstance(cell.horovod, Checkout | GitRef):
        _stage(matrix.images / staged_path(cell.horovod), tree.whole, lambda: tree.archive)


def stage_sources(matrix: Matrix, sources: Mapping[str, Callable[[], SourceTree]]) -> None:
    for staged, read in sources.items():
        _stage(matrix.images / staged, read().digest, read().archive)


def stage_named(matrix: Matrix, cell: Cell, read: env_files.Named | None = None) -> None:
    """The files that the cell's `env` names."""
    if staged := env_paths.staged_path(cell):
        found = read or env_files.read(matrix, cell, bool(user_template.template_of(matrix)))
        _stage(matrix.images / staged, found.digest, lambda: snapshot.archive(found.files))
