"""Read each folder and git ref that a matrix compiles once, however many cells share it."""

import threading

from hvd_ci.builders.base import builder_of
from hvd_ci.lock.lock_inputs import reported_at_line
from hvd_ci.lock.lockfile import Lock
from hvd_ci.matrix.axes import Checkout, GitRef
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.sources import git_refs
from hvd_ci.sources.source_tree import SourceTree
from hvd_ci.spec.compiled_packages import CompiledPackage
from hvd_ci.support.errors import HvdCiError


class SourceCache:
    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        # By staged path and commit.
        self._trees: dict[tuple[str | None, str], SourceTree] = {}
        self._reading = threading.Lock()

    def read(self, cell: Cell, package: CompiledPackage, lock: Lock | None = None) -> SourceTree:
        """Return the files of a folder or git ref. With no lock, a ref is what it names now."""
        commit = lock.sources[package.name].commit if lock else ""
        name = package.staged_path
        with self._reading, reported_at_line(self._matrix, cell, package.name):
            if (name, commit) not in self._trees:
                tree = self._read(cell, package, commit)
                self._trees[name, commit] = self._trees[name, tree.commit] = tree
            return self._trees[name, commit]

    def _read(self, cell: Cell, package: CompiledPackage, commit: str) -> SourceTree:
        matrix, builder, source = self._matrix, builder_of(package), package.source
        if isinstance(source, Checkout):
            return builder.read_folder(matrix, matrix.root / source.path)
        assert isinstance(source, GitRef)
        checkout = git_refs.checked_out(source, matrix.root, commit, builder.needs_history)
        try:
            with checkout as (commit, clone):
                return builder.read_clone(clone, commit)
        except HvdCiError as error:
            place = matrix.place(cell, package.name, "pip")
            raise type(error)(f"{place}: {error.message}", error.remedy) from error
