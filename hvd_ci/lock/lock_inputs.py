"""All that a resolution depends on, so that a lock can be checked with no network.

A key is left out where it has its default, which keeps the locks of earlier releases current.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from packaging.utils import canonicalize_name

from hvd_ci.builders.base import builder_of
from hvd_ci.lock.lockfile import Lock, lock_name, read_lock
from hvd_ci.matrix.axes import HOROVOD
from hvd_ci.matrix.model import Cell, Index, Matrix, Platform
from hvd_ci.sources import source_tree
from hvd_ci.spec import requirements
from hvd_ci.spec.compiled_packages import CompiledPackage, compiled_packages
from hvd_ci.support import digests
from hvd_ci.support.errors import BadInput

ReadSource = Callable[[CompiledPackage], source_tree.SourceTree]


@contextmanager
def reported_at_line(matrix: Matrix, cell: Cell, *keys: str) -> Iterator[None]:
    """Report a mistake in a project's own files at the line that names them."""
    try:
        yield
    except ValueError as error:
        raise BadInput(f"{matrix.place(cell, *keys, 'pip')}: {error}") from None


def _indexes(matrix: Matrix, cell: Cell, locks: Iterable[Lock | None]) -> tuple[Index, ...]:
    """Return the indexes that hold a package which the cell asks for, or has in these locks."""
    wanted = requirements.requirements(cell, "x86_64") + requirements.requirements(cell, "aarch64")
    names = set(map(requirements.name_in, [*wanted, *cell.requested.all_of("pip")]))
    for lock in filter(None, locks):
        names.update(p.name for group in (lock.packages, *lock.backends.values()) for p in group)
    known = matrix.indexes_for(cell)
    return tuple(i for i in known if names & {canonicalize_name(p) for p in i.packages})


def indexes_of(matrix: Matrix, cell: Cell) -> tuple[Index, ...]:
    """Return the indexes that a build of this cell installs from."""
    # A nightly cell's lock is not committed, and images/ should be the same on every machine.
    if cell.nightly or not matrix.indexes_for(cell):
        return matrix.indexes_for(cell)
    paths = (matrix.images / cell.name / lock_name(each) for each in requirements.CONDA_SUBDIRS)
    return _indexes(matrix, cell, map(read_lock, paths))


def of(
    matrix: Matrix, cell: Cell, platform: Platform, read: ReadSource, lock: Lock | None = None
) -> dict[str, Any]:
    """Return the inputs. Only a `lock` can tell which indexes indirect dependencies come from."""
    # What a built-in description says never changes, and is left out.
    own, requested = cell.catalog.own, cell.requested
    sources = {}
    for package in compiled_packages(cell):
        if package.source or package.name in (*own, HOROVOD):
            with reported_at_line(matrix, cell, package.name):
                describe = builder_of(package).lock_input
                sources[package.name] = describe(matrix, cell, package, partial(read, package))
    horovod = sources.pop(HOROVOD, "none")
    optional = {
        "declared": {
            axis: [kind.horovod_extra, [[layer.name, layer.holds] for layer in kind.layers]]
            for axis, kind in own.items()
            if axis in cell.packages and (kind.horovod_extra or kind.layers)
        },
        "overrides": requirements.overrides(cell),
        "build_constraints": requirements.build_constraints(cell, with_files=True),
        "resolution": cell.resolution if cell.resolution != "highest" else "",
        "files": {f"{file.path} for {file.role}": file.digest for file in requested.files},
        "projects": {
            requirements.with_extras(p.path, p.extras): source_tree.metadata_digest(
                matrix.root / p.path
            )
            for p in requested.projects
        },
        "sources": sources,
        "existing": list(cell.existing),
        "no_binary": list(requested.no_binary),
        "pytorch": not requirements.pinned_pytorch_build(cell)
        and requirements.pytorch_backend(cell),
    }
    indexes = _indexes(matrix, cell, [lock])
    return {
        "platform": platform,
        "horovod": horovod,
        "requirements": requirements.requirements(cell, platform),
        "constraints": requirements.constraints(cell),
        "as_of": str(cell.as_of),
        "indexes": {i.name: digests.of_json([i.url, i.packages])[:12] for i in indexes},
        "conda": requirements.conda_specs(cell, platform),
        **{key: value for key, value in optional.items() if value},
    }
