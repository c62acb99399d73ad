"""The axes of a matrix, and the values that they take."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal, Protocol

HOROVOD = "horovod"
# The packages' axes stand between these two.
FIRST_AXES = (HOROVOD, "device", "controller", "python")
LAST_AXES = ("cuda", "base", "compile", "as-of", "resolution")
# Each of those by its field of a `Cell`.
FIXED_AXES = {axis: axis.replace("-", "_") for axis in (*FIRST_AXES, *LAST_AXES)}
HOSTS_SUITE = "hosts"
# As a value of `python` or of a package: the one that the base image or the machine has.
EXISTING = "existing"

Launcher = Literal["gloo", "mpi"]


class Device(str, Enum):
    CPU = "cpu"
    GPU = "gpu"
    # GPU frameworks under a Horovod that was built without NCCL, as in Horovod's own CI.
    MIXED = "mixed"


class Controller(str, Enum):
    GLOO = "gloo"
    OPENMPI = "openmpi"
    OPENMPI_GLOO = "openmpi-gloo"
    MPICH = "mpich"
    INTELMPI = "intelmpi"
    ONECCL = "oneccl"

    @property
    def has_gloo(self) -> bool:
        return self in (Controller.GLOO, Controller.OPENMPI_GLOO)

    @property
    def has_mpi(self) -> bool:
        return self is not Controller.GLOO

    @property
    def has_intel_mpi(self) -> bool:
        """Tell whether the MPI is Intel's, which comes from wheels and lies in Python's folder."""
        return self in (Controller.INTELMPI, Controller.ONECCL)

    @property
    def launchers(self) -> tuple[Launcher, ...]:
        """List what `horovodrun` can be told to use: `--gloo`, `--mpi` or either."""
        if not self.has_mpi:
            return ("gloo",)
        return ("gloo", "mpi") if self.has_gloo else ("mpi",)


@dataclass(frozen=True)
class Package:
    """The value of a package axis: a release, `nightly`, a whole requirement, or a source."""

    text: str
    # The exact release with any local part; None for a nightly or a range.
    version: str | None = None
    # The distribution that a whole requirement names; None leaves the choice to the recipe.
    distribution: str | None = None
    nightly: bool = False
    source: Checkout | GitRef | None = None
    # The cell does not set this axis, but has the package among its requirements.
    listed: bool = False
    # It is a range of which the oldest release is wanted.
    oldest: bool = False
    # It is a range, and `version` is what its lock has.
    settled: bool = False

    @property
    def is_range(self) -> bool:
        return self.settled or bool(self.distribution and not (self.version or self.nightly))


@dataclass(frozen=True)
class Release:
    version: str


@dataclass(frozen=True)
class Checkout:
    # As typed: relative to the matrix file, so that images/ is the same on every machine.
    path: str


@dataclass(frozen=True)
class GitRef:
    url: str
    ref: str


HorovodSource = Release | Checkout | GitRef


def source_text(source: HorovodSource) -> str:
    if isinstance(source, Release):
        return source.version
    return f"path:{source.path}" if isinstance(source, Checkout) else f"git:{source.ref}"


@dataclass(frozen=True)
class Condition:
    """A `when` or an `exclude`: every axis must match one of its patterns."""

    patterns: tuple[tuple[str, tuple[str, ...]], ...] = ()


class PackageAxes(Protocol):
    """What reading a file needs of a `Catalog`, which is itself made of what is read."""

    @property
    def kinds(self) -> Mapping[str, Any]: ...
    def axis_named(self, word: str) -> str: ...
    def spellings(self, axis: str) -> tuple[str, ...]: ...
