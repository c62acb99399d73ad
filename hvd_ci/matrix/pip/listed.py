"""Find the packages of the catalog that a cell has as requirements, and not as axes."""

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hvd_ci.matrix import values
from hvd_ci.matrix.axes import Package
from hvd_ci.matrix.model import Cell
from hvd_ci.matrix.pip.markers import applies
from hvd_ci.matrix.pip.visible import name_in


def _package_in_pip(cell: Cell, axis: str) -> Package | None:
    """Return an axis's package where the cell has it as a requirement."""
    name = canonicalize_name(cell.catalog.kinds[axis].distribution)
    if any(git.distribution == name for git in cell.requested.git):
        return None
    for text in cell.requested.all_of("pip"):
        if name_in(text) == name and applies(wanted := Requirement(text), cell.python):
            exact = (values.release(s.version) for s in wanted.specifier if s.operator == "==")
            return Package(text, next(exact, None), wanted.name, listed=True)
    return None


def with_listed_packages(cell: Cell) -> dict[str, Package]:
    """Return the cell's packages, and its requirements that are compiled or compiled against."""
    kinds, packages = cell.catalog.kinds, dict(cell.packages)
    compiled = {axis: kind.compile for axis, kind in kinds.items() if kind.compile}
    for axis, described in compiled.items():
        can_compile = cell.controller.has_mpi or "mpi" not in described.after
        if axis not in packages and can_compile and (package := _package_in_pip(cell, axis)):
            packages[axis] = package
    from_git = (cell.catalog.compiled_axis(git.distribution) for git in cell.requested.git)
    for built in compiled.keys() & {*packages, *from_git}:
        for axis in (kinds.keys() - packages.keys()) & {*compiled[built].after}:
            if axis not in compiled and (package := _package_in_pip(cell, axis)):
                packages[axis] = package
    return {axis: packages[axis] for axis in kinds if axis in packages}


def may_take_wheel(cell: Cell, axis: str) -> bool:
    """Tell whether a package with `compile` is taken from its wheel, if the index has one."""
    kind, own = cell.catalog.kinds[axis], cell.catalog.own.get(axis)
    # The matrix's own `compile` is there to be used.
    allowed = bool(kind.compile and (own.compile if own and own.compile else kind.compile).or_wheel)
    # A nightly cell's lock is not committed, and images/ should be the same on every machine.
    asked = cell.nightly or cell.requested.compiles(canonicalize_name(kind.distribution))
    return allowed and not asked
