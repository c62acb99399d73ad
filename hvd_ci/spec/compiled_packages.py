"""The packages that a cell compiles: axes with `compile`, some requirements, and Horovod."""

from dataclasses import dataclass, replace
from graphlib import TopologicalSorter

from hvd_ci.matrix.axes import HOROVOD, Checkout, GitRef, Release
from hvd_ci.matrix.model import Cell, Pairs
from hvd_ci.spec import requirements
from hvd_ci.spec.requirements import compiled_axes
from hvd_ci.support import digests


@dataclass(frozen=True)
class CompiledPackage:
    # Its axis, or git-, folder- or source- and its distribution.
    name: str
    distribution: str
    # None for a release.
    source: Checkout | GitRef | None
    extras: tuple[str, ...] = ()
    subdirectory: str = "."
    patches: tuple[str, ...] = ()
    # A folder of builders/. Without one, its own build backend makes a wheel.
    builder: str = ""
    # The cell's axes that are installed before it is compiled.
    after: tuple[str, ...] = ()
    # All that its description names, since the cell may have one that is no axis of its own.
    against: tuple[str, ...] = ()
    # The compiled packages that are built before it, by name.
    built_after: tuple[str, ...] = ()
    uses_mpi: bool = False
    env: Pairs = ()

    @property
    def with_extras(self) -> str:
        return requirements.with_extras(self.distribution, self.extras)

    @property
    def staged_path(self) -> str | None:
        """Return where images/ holds its source for a plain `docker compose build`."""
        if not self.source:
            return None
        return f".staged/source-{digests.of_json([self.builder, vars(self.source)])[:12]}.tar"


def _with_description(cell: Cell, axis: str | None, package: CompiledPackage) -> CompiledPackage:
    """Add what `compile` says in the description of the axis."""
    described = cell.catalog.every_kind[axis].compile if axis else None
    # Any build may import these, as it would if they had come from their wheels.
    package = replace(package, built_after=tuple(f"source-{name}" for name in cell.from_source))
    if not described:
        return package
    wanted = {*described.after, *package.after}
    against = tuple(other for other in cell.catalog.kinds if other in wanted)
    distributions = {requirements.distribution_of(cell, other) for other in against}
    from_git = (git.distribution for git in cell.requested.git if git.distribution in distributions)
    of_axes = {requirements.distribution_of(cell, other) for other in compiled_axes(cell)}
    folders = {folder.distribution for folder in cell.requested.compiled} & distributions
    return replace(
        package,
        builder=described.builder,
        after=tuple(other for other in cell.packages if other in wanted),
        against=against,
        built_after=(
            *package.built_after,
            *(other for other in compiled_axes(cell) if other in against),
            *(f"git-{name}" for name in from_git),
            *(f"folder-{name}" for name in sorted(folders - of_axes)),
        ),
        uses_mpi="mpi" in wanted and cell.controller.has_mpi,
        env=tuple(described.env.items()),
    )


def other_packages(cell: Cell) -> list[CompiledPackage]:
    """List the compiled packages other than Horovod, each after those that it is built against."""
    packages = {}
    for distribution in cell.from_source:
        name = f"source-{distribution}"
        packages[name] = CompiledPackage(name, distribution, None, uses_mpi=cell.controller.has_mpi)
    for git in cell.requested.git:
        name = f"git-{git.distribution}"
        package = CompiledPackage(name, git.distribution, git.source, git.extras, git.subdirectory)
        axis = cell.catalog.compiled_axis(git.distribution)
        packages[name] = _with_description(cell, axis, package)
    folders = {folder.distribution: folder for folder in cell.requested.compiled}
    for axis in compiled_axes(cell):
        distribution = requirements.distribution_of(cell, axis)
        source, folder = cell.packages[axis].source, folders.pop(distribution, None)
        package = CompiledPackage(axis, distribution, source, folder.extras if folder else ())
        packages[axis] = _with_description(cell, axis, package)
    for distribution, folder in folders.items():
        name = f"folder-{distribution}"
        package = CompiledPackage(name, distribution, Checkout(folder.path), folder.extras)
        packages[name] = _with_description(cell, cell.catalog.compiled_axis(distribution), package)
    graph = {name: package.built_after for name, package in packages.items()}
    return [packages[name] for name in TopologicalSorter(graph).static_order()]


def compiled_packages(cell: Cell) -> list[CompiledPackage]:
    """List all that the cell compiles, in the order of installing. Horovod is last."""
    if not cell.horovod:
        return other_packages(cell)
    horovod = CompiledPackage(
        HOROVOD,
        HOROVOD,
        None if isinstance(cell.horovod, Release) else cell.horovod,
        extras=requirements.horovod_extras(cell),
        patches=cell.all_patches,
        after=cell.frameworks,
    )
    return [*other_packages(cell), _with_description(cell, HOROVOD, horovod)]
