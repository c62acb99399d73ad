"""Keep the locks in images/ to those that a matrix needs, and say which are missing."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hvd_ci.lock.locker import Locker
from hvd_ci.lock.lockfile import is_lock, lock_name
from hvd_ci.matrix.document import MAX_BYTES
from hvd_ci.matrix.load import load_matrix
from hvd_ci.matrix.model import Cell, Matrix, Platform
from hvd_ci.recipe.images import flat_layout, in_git
from hvd_ci.spec.requirements import CONDA_SUBDIRS
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput, HvdCiError

_NAMES = tuple(map(lock_name, CONDA_SUBDIRS))
_MAY_BE_A_MATRIX = re.compile(r"""(?m)(^|[{,]\s*)["']?(baseline|cells)["']?\s*:""")


def require_folder(matrix: Matrix) -> None:
    """Check that the project has room for images/."""
    for path in (matrix.images.parent, matrix.images):
        if os.path.lexists(path) and not path.is_dir():
            raise BadInput(
                f"{path} is not a folder, and the locks go there", in_git.move_remedy(matrix)
            )
    if matrix.output_folder == ".":
        flat_layout.warn_if_taken_for_a_package(matrix.root)


def to_commit(matrix: Matrix, cells: Sequence[Cell]) -> list[Path]:
    paths = (matrix.images / c.name / name for c in cells if not c.nightly for name in _NAMES)
    return [path for path in paths if path.is_file()]


def ignore_nightly(matrix: Matrix) -> None:
    """Have git ignore the locks that are resolved for every run, and no others."""
    for cell in matrix.cells:
        if cell.nightly and (matrix.images / cell.name).is_dir():
            in_git.ignore(matrix.images / cell.name, _NAMES)
        else:
            in_git.stop_ignoring(matrix.images / cell.name)


def _cells_of_neighbours(matrix: Matrix) -> set[str]:
    """Name the cells of the other matrices that share images/."""
    names: set[str] = set()
    for path in sorted({*matrix.root.iterdir(), *matrix.images.parent.iterdir()}):
        try:
            if path != matrix.path and _may_be_a_matrix(path):
                other = load_matrix(path)
                names.update(cell.name for cell in other.cells if other.images == matrix.images)
        except (HvdCiError, OSError) as error:
            # A matrix may have any name, but a README that shows one is not a broken matrix.
            if path.suffix.lower() in (".yaml", ".yml", ".json"):
                raise BadInput(f"{path.name} may be a matrix, and cannot be read") from error
    return names


def _may_be_a_matrix(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        return False
    # Without its zeros, UTF-16 can be searched too.
    text = path.read_bytes().replace(b"\0", b"").decode("ascii", "ignore")
    return bool(_MAY_BE_A_MATRIX.search(text))


def unneeded(matrix: Matrix) -> list[Path]:
    """List the locks of cells that no matrix has any more."""
    names = {cell.name for cell in matrix.cells}
    stored = (path for name in _NAMES for path in matrix.images.glob(f"*/{name}"))
    left = [p for p in stored if p.parent.name not in names and not p.parent.is_symlink()]
    if not (left := sorted(filter(is_lock, left))):
        return []
    try:
        names = _cells_of_neighbours(matrix)
    except (BadInput, OSError) as error:
        folders = ", ".join(dict.fromkeys(in_git.typed(path.parent) for path in left))
        progress.warn(f"{error}, so these stay: {folders}. Delete those that no cell needs.")
        return []
    return [path for path in left if path.parent.name not in names]


def remove(path: Path) -> None:
    """Remove a file of hvd-ci's, and its folder if nothing else is left there."""
    path.unlink(missing_ok=True)
    if not any((path.parent / name).exists() for name in _NAMES):
        in_git.stop_ignoring(path.parent)
    with suppress(OSError):
        path.parent.rmdir()


def remove_unneeded(matrix: Matrix) -> None:
    for path in unneeded(matrix):
        remove(path)
        progress.say(f"removed {in_git.typed(path)}, whose cell is gone")


def require_current(
    matrix: Matrix, cells: Sequence[Cell], locker: Locker, platform: Platform
) -> None:
    stale = [cell for cell in cells if not cell.nightly and not locker.current(cell, platform)]
    if stale:
        paths = [locker.path(cell, platform) for cell in stale]
        lines = [
            f"{path.relative_to(matrix.images)}{'' if path.exists() else ' is missing'}"
            for path in paths
        ]
        raise BadInput(
            f"{matrix.images} is out of date:\n  " + "\n  ".join(lines[:20]),
            remedy(matrix, stale, platform),
        )


def remedy(matrix: Matrix, stale: Sequence[Cell], platform: Platform) -> str:
    """Say how to get current locks, to someone who may be at a machine of the other kind."""
    others = [
        other
        for other in CONDA_SUBDIRS
        if other != platform
        and any((matrix.images / cell.name / lock_name(other)).exists() for cell in stale)
    ]
    wanted = {*(matrix.platforms or others), platform}
    steps = []
    if platform not in matrix.platforms and len(wanted) > 1:
        listed = ", ".join(each for each in CONDA_SUBDIRS if each in wanted)
        steps.append(f"This machine is {platform}. Set `platforms: [{listed}]` in the matrix.")
    where = f" on {platform}" if any(cell.existing for cell in stale) else ""
    option = (
        "" if matrix.path == Path("matrix.yaml").resolve() else f" -f {in_git.typed(matrix.path)}"
    )
    steps.append(f"Run `hvd-ci lock{option}`{where}, and commit what it writes.")
    paths = [matrix.images / cell.name / lock_name(platform) for cell in stale]
    if hidden := in_git.ignored(matrix, paths):
        steps.append(f"git ignores that, so add it with `{in_git.add_command(hidden)}`.")
    return " ".join(steps)
