"""What a cell asks of PyPI and conda-forge."""

from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from hvd_ci.matrix.conditions import matches
from hvd_ci.matrix.model import HOROVOD, Cell, Controller, Platform
from hvd_ci.matrix.package_format import CondaEnvironment, Variant

CONDA_SUBDIRS: dict[Platform, str] = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
# Suites need pytest; Horovod's setup.py needs the others.
_TOOLS = ("pytest", "pip", "setuptools", "wheel", "cffi", "packaging")
_MPI = {
    Controller.OPENMPI: "openmpi 4.1.*",
    Controller.OPENMPI_GLOO: "openmpi 4.1.*",
    Controller.MPICH: "mpich 4.*",
}
ONECCL = ("oneccl-devel", "impi-devel")


def _variant(cell: Cell, axis: str, platform: Platform) -> Variant | None:
    for variant in cell.catalog.every_kind[axis].variants:
        if platform in (variant.platforms or (platform,)) and matches(cell, variant.when.condition):
            return variant
    return None


def distribution_of(cell: Cell, axis: str, platform: Platform = "x86_64") -> str:
    named = cell.packages[axis].distribution if axis in cell.packages else None
    variant = _variant(cell, axis, platform)
    usual = (variant and variant.distribution) or cell.catalog.every_kind[axis].distribution
    return canonicalize_name(named or usual)


def _requirement(cell: Cell, axis: str, platform: Platform) -> str:
    package = cell.packages[axis]
    name = distribution_of(cell, axis, platform)
    if package.nightly:
        return f"{name}>=0.dev0"
    if package.distribution:
        return package.text
    variant = _variant(cell, axis, platform)
    return f"{_with_extras(name, variant.extras if variant else ())}=={package.version}"


def _with_extras(name: str, extras: Sequence[str]) -> str:
    return f"{name}[{','.join(extras)}]" if extras else name


def requirements(cell: Cell, platform: Platform) -> list[str]:
    """All but Horovod itself."""
    oneccl = ONECCL if cell.controller is Controller.ONECCL else ()
    return [
        *(_requirement(cell, axis, platform) for axis in cell.packages),
        *oneccl,
        *_TOOLS,
        *cell.pip,
    ]


def horovod(cell: Cell) -> str:
    extras = [kind.horovod_extra for kind in cell.kinds.values() if kind.horovod_extra]
    return _with_extras(HOROVOD, extras)


def constraints(cell: Cell) -> list[str]:
    return sorted({*cell.constraints, *(pin for rule in cell.rules for pin in rule.pins)})


def exact_pins(wanted: list[str]) -> dict[str, str]:
    pins = {}
    for requirement in map(Requirement, wanted):
        for specifier in requirement.specifier:
            if specifier.operator in ("==", "===") and "*" not in specifier.version:
                pins[str(canonicalize_name(requirement.name))] = specifier.version
    return pins


def pytorch_backend(cell: Cell) -> str | None:
    """`cpu` for a version such as 2.0.0+cpu, which only PyTorch's own index has."""
    first = next((cell.packages[a] for a, kind in cell.kinds.items() if kind.pytorch_index), None)
    return Version(first.version).local if first and first.version else None


def conda_folders(cell: Cell) -> dict[str, CondaEnvironment]:
    """Those that the cell's packages ask for."""
    return {name: each for kind in cell.kinds.values() for name, each in kind.conda.items()}


def base_of(cell: Cell) -> str | None:
    """The cell's own base image. conda-forge has no CUDA compiler before 12."""
    if cell.base or not cell.cuda or Version(cell.cuda).major >= 12:
        return cell.base
    release = cell.cuda if cell.cuda.count(".") == 2 else f"{cell.cuda}.0"
    return f"nvidia/cuda:{release}-devel-ubuntu20.04"


def conda_specs(cell: Cell, platform: Platform) -> dict[str, list[str]]:
    """The specs of each conda environment. They are apart so that cells share them one by one."""
    old_cuda = cell.cuda is not None and Version(cell.cuda).major < 12
    specs = {
        "python": [f"python {cell.python}.*", "libstdcxx-ng >=12", "patch"],
        "toolchain": [
            "gxx 11.*" if old_cuda else "gxx 12.*",
            f"sysroot_{CONDA_SUBDIRS[platform]} 2.28.*",
            *("cmake 3.31.*", "ninja", "ccache >=4.9", "patchelf 0.17.*"),
        ],
    }
    if cell.controller in _MPI:
        specs["mpi"] = [_MPI[cell.controller]]
    specs.update((name, list(each.specs)) for name, each in conda_folders(cell).items())
    if cell.cuda and not base_of(cell):
        release = ".".join(cell.cuda.split(".")[:2])
        specs["cuda"] = [f"cuda-version {release}.*", "cuda-nvcc-impl", "cuda-cudart-dev", "nccl"]
    by_rule = {spec.split()[0]: spec for rule in cell.rules for spec in rule.conda}
    return {
        name: [by_rule.get(spec.split()[0], spec) for spec in listed]
        for name, listed in specs.items()
    }
