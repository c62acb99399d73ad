"""A cell that takes its Python, and the packages that come with it, as it finds them."""

import re
from collections.abc import Callable

from packaging.utils import canonicalize_name

from hvd_ci.lock.lockfile import Existing, ExistingPackage
from hvd_ci.matrix import values
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.spec import requirements
from hvd_ci.support.errors import Failed, Unavailable

# Given a cell's base image, if it names one, returns what guest/inspect_python.py printed there.
Surveyor = Callable[[str | None], str]
_ANSWER = re.compile(r"^hvd-ci survey: (.*)", re.MULTILINE)
# A rule may need another version of these for a build, and a cell can have its own in front.
_BUILD_TOOLS = ("pip", "setuptools", "wheel")


def survey(matrix: Matrix, cell: Cell, surveyor: Surveyor) -> Existing:
    base = requirements.base_of(cell)
    output = surveyor(base)
    if not (answer := _ANSWER.search(output)):
        last = output.strip().rpartition("\n")[2]
        raise Unavailable(
            f"{base or 'this engine'} has no working python3 of 3.7 or later on its PATH: {last}",
            f"At {matrix.place(cell, 'python')}, give a version, or a `base` that has one.",
        )
    return Existing.model_validate_json(answer[1])


def provider(cell: Cell, axis: str, surveyed: Existing) -> ExistingPackage | None:
    kind = cell.kinds[axis]
    names = {*map(canonicalize_name, (kind.distribution, *(v.distribution for v in kind.variants)))}
    named = (p for p in surveyed.packages if p.name in names or re.fullmatch(kind.rivals, p.name))
    return next((package for package in named if values.release(package.version)), None)


def require_usable(matrix: Matrix, cell: Cell, surveyed: Existing, compiles: bool) -> None:
    for axis in cell.existing:
        if axis != "python" and not provider(cell, axis, surveyed):
            raise Failed(
                f"{surveyed.program} has no {cell.kinds[axis].distribution}",
                f"At {matrix.place(cell, axis)}, give {axis} a version, or use an environment "
                "that has it.",
            )
    if compiles and not surveyed.headers and not cell.apt:
        raise Unavailable(
            f"{surveyed.program} has no Python.h to compile against",
            f"Install its headers, or add `apt: [python3-dev]` at {matrix.place(cell)}.",
        )


def kept(cell: Cell, surveyed: Existing) -> list[ExistingPackage]:
    """List the packages that must be taken as they are. The cell gets its own copy of others."""
    own = {"horovod", *(git.distribution for git in cell.requested.git)}
    own.update(map(requirements.name_in, requirements.overrides(cell, with_files=True)))
    own.update(
        requirements.distribution_of(cell, axis, platform)
        for axis, package in cell.packages.items()
        for platform in requirements.CONDA_SUBDIRS
        if axis not in cell.existing and not package.listed
    )
    pins = [pin for rule in cell.rules for pin in rule.pins]
    return [
        package
        for package in surveyed.packages
        if package.name not in own
        and values.release(package.version)
        and (
            package.name not in _BUILD_TOOLS
            or requirements.allow(pins, package.name, package.version)
        )
    ]
