"""The packages that a cell builds from their source: axes with `compile`, and git requirements."""

from dataclasses import dataclass, replace
from graphlib import TopologicalSorter

from hvd_ci.matrix.model import Cell, Checkout, GitRef, Pairs
from hvd_ci.spec.requirements import distribution_of
from hvd_ci.support import digests


@dataclass(frozen=True)
class FromSource:
    # Its axis, or git-DISTRIBUTION.
    name: str
    distribution: str
    # None for a release.
    source: Checkout | GitRef | None
    # The cell's axes that it is compiled against.
    after: tuple[str, ...] = ()
    # All that its description names, since the cell may have one that is no axis of its own.
    against: tuple[str, ...] = ()
    # The packages that are built before it, by name.
    built_after: tuple[str, ...] = ()
    uses_mpi: bool = False
    env: Pairs = ()
    subdirectory: str = "."

    @property
    def staged_path(self) -> str | None:
        """Where images/ holds its source for a plain `docker compose build`."""
        named = self.source and digests.of_json(vars(self.source))[:12]
        return f".staged/source-{named}.tar" if named else None


def compiled_axes(cell: Cell) -> list[str]:
    return [a for a, kind in cell.kinds.items() if kind.compile and a not in cell.existing]


def _described(cell: Cell, axis: str | None, package: FromSource) -> FromSource:
    described = cell.catalog.kinds[axis].compile if axis else None
    if not described:
        return package
    against = tuple(other for other in cell.catalog.kinds if other in described.after)
    named = {distribution_of(cell, other) for other in against}
    git = [f"git-{each.distribution}" for each in cell.requested.git if each.distribution in named]
    return replace(
        package,
        against=against,
        built_after=(*(other for other in compiled_axes(cell) if other in against), *git),
        after=tuple(other for other in cell.packages if other in described.after),
        uses_mpi="mpi" in described.after and cell.controller.has_mpi,
        env=tuple(described.env.items()),
    )


def from_source(cell: Cell) -> list[FromSource]:
    """Each comes after those that it is compiled against."""
    found = {}
    for git in cell.requested.git:
        name = f"git-{git.distribution}"
        plain = FromSource(name, git.distribution, git.source, subdirectory=git.subdirectory)
        found[name] = _described(cell, cell.catalog.compiled_axis(git.distribution), plain)
    for axis in compiled_axes(cell):
        plain = FromSource(axis, distribution_of(cell, axis), cell.packages[axis].source)
        found[axis] = _described(cell, axis, plain)
    graph = {name: each.built_after for name, each in found.items()}
    return [found[name] for name in TopologicalSorter(graph).static_order()]
