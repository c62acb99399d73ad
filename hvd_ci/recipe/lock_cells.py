"""The work of `lock` and `render`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hvd_ci.lock.advice.refusal import refuse_with_advice
from hvd_ci.lock.existing import Surveyor
from hvd_ci.lock.locker import Change, Locker, changes, this_platform
from hvd_ci.lock.lockfile import Lock
from hvd_ci.matrix.expand.rules import refuse
from hvd_ci.matrix.model import Cell, Matrix, Platform
from hvd_ci.recipe.images import in_git, locks
from hvd_ci.recipe.images.staging import stage_env_files, stage_sources
from hvd_ci.support.errors import BadInput, HvdCiError


@dataclass(frozen=True)
class Locked:
    name: str
    platform: Platform
    # "current", "outdated" (under --check), "nightly" (not kept), "locked" or "failed".
    status: str
    changes: list[Change] = field(default_factory=list)
    error: HvdCiError | None = None


def _changes(cell: Cell, lock: Lock, before: dict[str, Lock], names: set[str]) -> list[Change]:
    """Compare with the old lock. A bump renames a cell, so that may be the most similar orphan."""
    own = [before[cell.name]] if cell.name in before else []
    candidates = own or [old for name, old in before.items() if name not in names]
    return min((changes(old, lock) for old in candidates), key=len, default=[])


def lock_cells(
    matrix: Matrix,
    cells: Sequence[Cell],
    check: bool,
    upgrade: bool,
    surveyor: Surveyor | None = None,
) -> Iterator[Locked]:
    platforms = matrix.platforms or (this_platform(),)
    if check:  # It needs no network.
        refuse(matrix, cells)
    else:
        refuse_with_advice(matrix, cells, platforms[0])
    locks.require_folder(matrix)
    locker = Locker(matrix, upgrade, surveyor)
    names = {cell.name for cell in matrix.cells}
    failed = False
    for platform in platforms:
        before = {} if check else locker.stored(platform)
        for cell in cells:
            try:
                if check and cell.nightly:
                    yield Locked(cell.name, platform, "nightly")
                elif not (upgrade or cell.nightly) and locker.current(cell, platform):
                    yield Locked(cell.name, platform, "current")
                elif check:
                    yield Locked(cell.name, platform, "outdated")
                else:
                    lock = locker.write(cell, platform)
                    yield Locked(cell.name, platform, "locked", _changes(cell, lock, before, names))
            except BadInput:
                raise
            except HvdCiError as error:
                failed = True
                yield Locked(cell.name, platform, "failed", error=error)
    if not check:
        locks.ignore_nightly(matrix)
    # After a bump that cannot be locked, the way back needs the old lock.
    if not (check or failed):
        locks.remove_unneeded(matrix)
    in_git.warn_of_hidden(matrix, locks.to_commit(matrix, cells))


def stage_all(matrix: Matrix, cells: Sequence[Cell]) -> None:
    locker = Locker(matrix)
    for cell in cells:
        stage_env_files(matrix, cell)
        stage_sources(matrix, cell, locker.sources, locker.current(cell, this_platform()))
