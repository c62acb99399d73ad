"""Give a cell what only its lock can tell: the packages that others bring in, and which compile."""

import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.utils import canonicalize_name

from hvd_ci.lock.lockfile import LockedPackage
from hvd_ci.matrix.axes import Package
from hvd_ci.matrix.expand.rules import rules_for
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.matrix.schema.package_format import COMPILED_LAYER

# An MPI from apt, conda-forge or an index.
_AN_MPI = re.compile(r"openmpi|mpich|impi|mpi-default")


def with_arrivals(matrix: Matrix, cell: Cell, locked: Sequence[LockedPackage]) -> Cell:
    """Add each locked package that has `compile`, and say whether it is taken from its wheel."""
    packages, as_wheels, from_source = dict(cell.packages), {*cell.as_wheels}, []
    of_axes = {canonicalize_name(it.distribution or "") for it in cell.packages.values()}
    for each in (each for each in locked if each.file):
        axis = cell.catalog.compiled_axis(each.name)
        is_wheel = each.file.endswith(".whl") and each.layer != COMPILED_LAYER
        if axis in cell.catalog.kinds and axis not in packages:
            text = f"{each.name}=={each.version}"
            packages[axis] = Package(text, each.version, each.name, listed=True)
            as_wheels |= {axis} if is_wheel else set()
        elif axis and not is_wheel:
            as_wheels.discard(axis)
        elif not axis and each.layer == COMPILED_LAYER:
            asked = cell.requested.compiles(each.name)
            from_source += [each.name] if asked or each.name not in of_axes else []
    known = replace(
        cell,
        packages={axis: packages[axis] for axis in cell.catalog.kinds if axis in packages},
        as_wheels=tuple(sorted(as_wheels)),
        from_source=tuple(from_source),
    )
    if packages.keys() == cell.packages.keys():
        return known
    rules = rules_for(known, matrix.rules)
    if _may_have_own_mpi(cell, locked):
        # Only verification can tell whether that one serves.
        rules = tuple(rule for rule in rules if rule in cell.rules or not rule.refusal)
    of_matrix = {each.rule for each in matrix.rules}
    return replace(known, rules=(*(rule for rule in cell.rules if rule not in of_matrix), *rules))


def _may_have_own_mpi(cell: Cell, locked: Sequence[LockedPackage]) -> bool:
    names = [*cell.apt, *cell.conda, *(package.name for package in locked)]
    has_one = cell.base or cell.existing or any(map(_AN_MPI.search, names))
    return bool(has_one) and not cell.controller.has_mpi


def same_arrivals(one: Cell, other: Cell) -> bool:
    return all(
        {*getattr(one, field)} == {*getattr(other, field)}
        for field in ("packages", "as_wheels", "from_source")
    )
