"""Explain a failed resolution by a release that was never published, and offer the nearest."""

from contextlib import suppress

from packaging.version import Version

from hvd_ci.lock.advice.combinations import NearestCellSearch
from hvd_ci.lock.solvers import conda
from hvd_ci.lock.solvers.releases import find_release
from hvd_ci.matrix import cuda
from hvd_ci.matrix.model import Cell, Matrix, Platform
from hvd_ci.support.errors import Impossible


def missing_release(matrix: Matrix, cell: Cell, platform: Platform) -> Impossible | None:
    """Return an error if the index lacks one of the cell's releases."""
    search = NearestCellSearch(matrix, cell, platform)
    if not (axis := next(search.unpublished(cell), None)):
        return None
    name, version = search.name(cell, axis), str(search.versions(cell)[axis])
    wheel = f"no wheel for Python {cell.python} on {platform}"
    lacks = wheel if find_release(name, version) else "no such release"
    use = f"use {choices}" if (choices := search.nearest()) else f"set {axis} to none"
    return Impossible(
        f"{name} {version}: the index has {lacks}", f"At {matrix.place(cell, axis)}, {use}."
    )


def _newest(name: str, versions: str, platform: Platform, *beside: str) -> str | None:
    with suppress(conda.Unsolvable):
        solved = conda.solve([f"{name} {versions}", *beside], platform)
        return next(package.version for package in solved if package.name == name)
    return None


def _missing_python(matrix: Matrix, cell: Cell, platform: Platform) -> Impossible | None:
    """Return an error if conda-forge lacks the Python: it skipped patches, and ended 3.7 early."""

    def newest(versions: str) -> str | None:
        return _newest("python", versions, platform)

    if cell.existing or newest(f"{cell.python}.*"):
        return None
    minor = f"3.{Version(cell.python).minor}"
    other = newest(f">={minor},<{cell.python}") or newest(f"{minor}.*") or newest(f"<{minor}")
    return Impossible(
        f"conda-forge has no Python {cell.python} for {platform}",
        f"At {matrix.place(cell, 'python')}, use python {other or 'existing'}.",
    )


def _missing_cuda(matrix: Matrix, cell: Cell, platform: Platform) -> Impossible | None:
    def newest(versions: str) -> str | None:
        return _newest("cuda-version", versions, platform, "cuda-nvcc-impl")

    if not cell.cuda or cuda.base_of(cell):
        return None
    release = cuda.minor_release(cell.cuda)
    if newest(f"{release}.*"):
        return None
    other = newest(f"<{release}")
    use = f"use cuda {other}, or " if other else ""
    return Impossible(
        f"conda-forge has no CUDA {release} for {platform}",
        f"At {matrix.place(cell, 'cuda')}, {use}give a `base` that has this CUDA.",
    )


def missing_on_conda(matrix: Matrix, cell: Cell, platform: Platform) -> Impossible | None:
    """Return an error if conda-forge lacks the cell's Python or CUDA."""
    return _missing_python(matrix, cell, platform) or _missing_cuda(matrix, cell, platform)
