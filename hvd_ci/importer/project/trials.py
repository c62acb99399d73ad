"""Lock a matrix that is only in memory, to see whether it can be locked."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hvd_ci.importer.yaml_writer import read_back
from hvd_ci.lock.locker import Locker, this_platform
from hvd_ci.lock.lockfile import Lock
from hvd_ci.matrix.load import load_matrix
from hvd_ci.matrix.model import Cell, Matrix, Platform
from hvd_ci.recipe.images import in_git, locks
from hvd_ci.support.cache_use import mark_grown
from hvd_ci.support.files import write_atomically


def platforms() -> list[Platform]:
    """List those to lock for: this machine's, and that of CI's hosted runners."""
    return list(dict.fromkeys([this_platform(), "x86_64"]))


@dataclass(frozen=True)
class Trial:
    matrix: Matrix
    locks: Mapping[Platform, Lock]

    @property
    def cell(self) -> Cell:
        return self.matrix.baseline

    @property
    def lock(self) -> Lock:
        return self.locks[this_platform()]


def load(folder: Path, document: Mapping[str, object]) -> Matrix:
    return read_back([json.dumps(document, ensure_ascii=False)], folder / "matrix.yaml")


def try_to_lock(folder: Path, document: Mapping[str, object]) -> Trial:
    """Resolve the document's baseline, or raise as `hvd-ci lock` would."""
    matrix = load(folder, document)
    locker = Locker(matrix)
    mark_grown()
    return Trial(matrix, {each: locker.resolve(matrix.baseline, each) for each in platforms()})


def keep_locks(folder: Path, trials: Sequence[Trial | None]) -> list[str]:
    """Store each cell's trial as its lock, and return the names of the cells that now have one."""
    if not any(trials):
        return []  # The matrix may name a file that has to be corrected before it loads.
    matrix = load_matrix(folder)
    locker, kept = Locker(matrix), []
    locks.require_folder(matrix)
    for cell, trial in zip(matrix.cells, trials, strict=False):
        for platform, lock in trial.locks.items() if trial else ():
            if not os.path.lexists(path := locker.path(cell, platform)):
                write_atomically(path, lock.text())
                if locker.current(cell, platform):
                    kept.append(cell.name)
                else:
                    locks.remove(path)
    in_git.warn_of_hidden(matrix, locks.to_commit(matrix, matrix.cells))
    return list(dict.fromkeys(kept))
