"""Give a cell the versions that only its lock can tell, and the rules that those bring."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from hvd_ci.lock import existing
from hvd_ci.lock.arrivals import with_arrivals
from hvd_ci.lock.lockfile import Existing, Lock, LockedPackage
from hvd_ci.matrix import cuda
from hvd_ci.matrix.axes import Package
from hvd_ci.matrix.expand.rules import rules_for
from hvd_ci.matrix.model import Cell, Matrix, Requested, Rule
from hvd_ci.spec import requirements

# The newest gcc whose code runs on a libstdc++ with GLIBCXX_3.4.N.
_GCC_FOR = {30: 12, 29: 11, 28: 10, 26: 9, 0: 8}


def _compiler_for(cell: Cell, surveyed: Existing | None) -> list[Rule]:
    gcc = next(gcc for least, gcc in _GCC_FOR.items() if not surveyed or surveyed.glibcxx >= least)
    reason = "Code from a newer compiler would not load beside the existing libstdc++."
    rule = Rule("compiler-for-existing", reason, "", conda=(f"gxx {gcc}.*",))
    return [rule] if gcc < cuda.gcc_for(cell) else []


def depends_on_lock(cell: Cell) -> bool:
    """Tell whether what is rendered for the cell may follow its lock."""
    brings_more = cell.requested != Requested() or cell.catalog.own
    return has_open_versions(cell) or bool(brings_more and not cell.nightly)


def has_open_versions(cell: Cell) -> bool:
    # A nightly cell's lock is not committed, and images/ should be the same on every machine.
    ranges = not cell.nightly and any(package.is_range for package in cell.packages.values())
    return bool(cell.existing or cell.unsettled) or ranges


def with_versions(
    matrix: Matrix, cell: Cell, surveyed: Existing | None, locked: Sequence[LockedPackage] = ()
) -> Cell:
    if not has_open_versions(cell):
        return cell
    versions = {package.name: package.version for package in locked}
    packages = dict(cell.packages)
    for axis, package in cell.packages.items():
        if package.is_range and (version := versions.get(requirements.distribution_of(cell, axis))):
            packages[axis] = replace(package, version=version, settled=True)
        elif (
            axis in cell.existing
            and surveyed
            and (there := existing.provider(cell, axis, surveyed))
        ):
            version = str(Version(there.version))
            packages[axis] = Package(f"{there.name}=={version}", version, there.name)
    known = replace(cell, python=surveyed.python if surveyed else cell.python, packages=packages)
    if cuda.is_default(cell):
        known = replace(known, cuda=cuda.default_for(known))
    return replace(known, rules=(*_compiler_for(known, surveyed), *rules_for(known, matrix.rules)))


def with_locked_versions(matrix: Matrix, cell: Cell, lock: Lock) -> Cell:
    return with_versions(matrix, cell, lock.existing, lock.packages) if lock.settles else cell


def as_locked(matrix: Matrix, cell: Cell, lock: Lock | None) -> Cell:
    if not lock:
        return cell
    return with_arrivals(matrix, with_locked_versions(matrix, cell, lock), lock.packages)
