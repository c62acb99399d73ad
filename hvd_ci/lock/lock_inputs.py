"""All that a resolution depends on, so that a lock can be checked with no network.

A key is left out where it has its default, which keeps the locks of earlier releases current.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from packaging.utils import canonicalize_name

from hvd_ci.lock.lockfile import Lock, lock_name, read_lock
from hvd_ci.matrix.model import Cell, Checkout, GitRef, Index, Matrix, Platform, Release
from hvd_ci.matrix.pip import projects
from hvd_ci.sources import checkout, package_source
from hvd_ci.sources.horovod_source import Tree
from hvd_ci.spec import requirements
from hvd_ci.spec.compiled_packages import FromSource, from_source
from hvd_ci.support import digests
from hvd_ci.support.errors import BadInput


@contextmanager
def reported_at_line(matrix: Matrix, cell: Cell, *keys: str) -> Iterator[None]:
    """A mistake in a project's own files is reported at the line that names them."""
    try:
        yield
    except ValueError as error:
        raise BadInput(f"{matrix.place(cell, *keys, 'pip')}: {error}") from None


def _indexes(matrix: Matrix, cell: Cell, locks: Iterable[Lock | None]) -> tuple[Index, ...]:
    """The named indexes that hold a package which this cell asks for, or has in these locks."""
    wanted = requirements.requirements(cell, "x86_64") + requirements.requirements(cell, "aarch64")
    names = set(map(requirements.name_in, [*wanted, *cell.requested.all_of("pip")]))
    for lock in filter(None, locks):
        names.update(p.name for group in (lock.packages, *lock.backends.values()) for p in group)
    return tuple(i for i in matrix.indexes if names & {canonicalize_name(p) for p in i.packages})


def indexes_of(matrix: Matrix, cell: Cell) -> tuple[Index, ...]:
    """Those that a build of this cell installs from."""
    # A nightly cell's lock is not committed, and images/ should be the same on every machine.
    if cell.nightly or not matrix.indexes:
        return matrix.indexes
    paths = (matrix.images / cell.name / lock_name(each) for each in requirements.CONDA_SUBDIRS)
    return _indexes(matrix, cell, map(read_lock, paths))


def _git(source: GitRef) -> str:
    return f"{source.ref} of repository {digests.of_json(source.url)[:12]}"


def _horovod(cell: Cell, tree: Tree | None) -> str:
    if isinstance(cell.horovod, Release):
        return cell.horovod.version
    if isinstance(cell.horovod, GitRef):
        return _git(cell.horovod)
    if not tree:
        return "none"
    said = f"{tree.version} with setup.py {digests.of_bytes(tree.files['setup.py'])[:12]}"
    if listed := checkout.requirement_files(tree.files):
        said += f" and {', '.join(sorted(listed))} {digests.of_files(listed)[:12]}"
    return said


def _source(matrix: Matrix, cell: Cell, package: FromSource) -> str:
    origin = _git(package.source) if isinstance(package.source, GitRef) else "a release"
    if isinstance(package.source, Checkout):
        folder = matrix.root / package.source.path
        with reported_at_line(matrix, cell, package.name):
            projects.declared_requirements(folder, ())
            origin = f"a folder with metadata {package_source.metadata_digest(folder)}"
    git = [g for g in cell.requested.git if g.distribution == package.distribution]
    how = [package.after, package.env, [(g.extras, g.subdirectory, g.overrides) for g in git]]
    return f"{origin}, built as {digests.of_json(how)[:12]}"


def of(
    matrix: Matrix, cell: Cell, platform: Platform, horovod: Tree | None, lock: Lock | None = None
) -> dict[str, Any]:
    """Only the cell's `lock` can tell which indexes its indirect dependencies come from."""
    # What a built-in description says never changes, and is left out.
    own, requested = cell.catalog.own, cell.requested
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
            requirements.with_extras(p.path, p.extras): package_source.metadata_digest(
                matrix.root / p.path
            )
            for p in requested.projects
        },
        "sources": {
            each.name: _source(matrix, cell, each)
            for each in from_source(cell)
            if each.source or each.name in own
        },
        "existing": list(cell.existing),
    }
    indexes = _indexes(matrix, cell, [lock])
    return {
        "platform": platform,
        "horovod": _horovod(cell, horovod),
        "requirements": requirements.requirements(cell, platform),
        "constraints": requirements.constraints(cell),
        "as_of": str(cell.as_of),
        "indexes": {i.name: digests.of_json([i.url, i.packages])[:12] for i in indexes},
        "conda": requirements.conda_specs(cell, platform),
        **{key: value for key, value in optional.items() if value},
    }
