"""What a cell's image gives a wheel that pip cannot. Verification supplies just this much."""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from hvd_ci.export.wheel.gathering import Facts
from hvd_ci.guest.build.settings import REACHES_COMPILER
from hvd_ci.lock.locker import this_platform
from hvd_ci.matrix.axes import Device
from hvd_ci.matrix.model import Cell
from hvd_ci.spec import requirements, runtime_env

# The guest puts the image's folder in its place.
_ROOT = PurePosixPath("{root}")
# They suit Open MPI to a container, and belong to a machine's MPI.
_OF_THE_MACHINE = ("LANG", "OMPI_MCA_")


@dataclass(frozen=True)
class Needs:
    # The cell, with only the packages that installing the wheels brings.
    cell: Cell
    variables: dict[str, str]
    # The cell's other variables.
    unset: list[str]
    # Folders of the image for PATH and for LD_LIBRARY_PATH.
    programs: list[str]
    libraries: list[str]
    notes: list[str]


def needs_of(whole: Cell, facts: Facts) -> Needs:
    brought = {name for own, wheel in facts.wheels.items() for name in (own, *wheel.closure)}
    packages = {
        axis: package
        for axis, package in whole.packages.items()
        if requirements.distribution_of(whole, axis, this_platform()) in brought
    }
    cell = replace(whole, packages=packages)
    programs, variables = runtime_env.environment(cell, _ROOT)
    unset = [*runtime_env.environment(whole, _ROOT)[1]]
    # An existing Python may find its own libraries no other way.
    unset += [] if cell.existing or cell.base else ["LD_LIBRARY_PATH"]
    libraries = [f for wheel in facts.wheels.values() for f in wheel.outside.values() if f]
    libraries = [folder for folder in libraries if not folder.startswith("python/")]

    notes = []
    own = (name for name in variables if not name.startswith(_OF_THE_MACHINE))
    if named := [
        name for name in own if not REACHES_COMPILER.fullmatch(name) or "_OPERATIONS" in name
    ]:
        notes.append(f"a wheel sets no variables; these were verified with {', '.join(named)} set")
    if added := requirements.conda_folders(cell).get(requirements.OWN_CONDA):
        libraries.append(f"{requirements.OWN_CONDA}/lib")
        notes.append(
            f"pip does not install what conda-forge gave the cell: {', '.join(added.specs)}"
        )
    if cell.apt:
        notes.append(f"pip does not install the cell's system packages: {', '.join(cell.apt)}")
    site = f"python/lib/python{'.'.join(cell.python.split('.')[:2])}/site-packages"
    for axis, kind in cell.kinds.items():
        if kind.cuda_folders and cell.device is not Device.CPU and axis not in cell.existing:
            libraries += [f"{site}/{folder}" for folder in kind.cuda_folders]
            notes.append(f"{axis} was verified with its CUDA libraries on LD_LIBRARY_PATH")
    folders = [folder.removeprefix(f"{_ROOT}/") for folder in programs[1:]]
    return Needs(cell, variables, unset, folders, list(dict.fromkeys(libraries)), notes)
