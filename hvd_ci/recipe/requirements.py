"""What a cell asks of PyPI and conda-forge."""

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from hvd_ci.matrix.model import Cell, Controller, Device, Package, Platform

CONDA_SUBDIRS: dict[Platform, str] = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
_DISTRIBUTIONS = {"lightning": "pytorch-lightning", "spark": "pyspark"}
_NIGHTLY_DISTRIBUTIONS = {"keras": "keras-nightly", "tensorflow": "tf-nightly"}
# Suites need pytest; Horovod's setup.py needs the others.
_TOOLS = ("pytest", "pip", "setuptools", "wheel", "cffi", "packaging")
_MPI = {
    Controller.OPENMPI: "openmpi 4.1.*",
    Controller.OPENMPI_GLOO: "openmpi 4.1.*",
    Controller.MPICH: "mpich 4.*",
}
ONECCL = ("oneccl-devel", "impi-devel")


def distribution_of(cell: Cell, axis: str, platform: Platform = "x86_64") -> str:
    if axis == "horovod":
        return axis
    package: Package = getattr(cell, axis) or Package("")
    if package.distribution:
        return canonicalize_name(package.distribution)
    if package.nightly and axis in _NIGHTLY_DISTRIBUTIONS:
        return _NIGHTLY_DISTRIBUTIONS[axis]
    if axis == "tensorflow":
        # The smaller CPU build exists from 2.1, and only for x86-64.
        has_cpu_build = platform == "x86_64" and Version(package.version or "3") >= Version("2.1")
        return "tensorflow-cpu" if cell.device is Device.CPU and has_cpu_build else axis
    if axis == "mxnet" and cell.device is not Device.CPU:
        return "mxnet-cu112"
    return _DISTRIBUTIONS.get(axis, axis)


def _requirement(cell: Cell, axis: str, platform: Platform) -> str:
    package = cell.packages[axis]
    name = distribution_of(cell, axis, platform)
    if package.nightly:
        return f"{name}>=0.dev0"
    if package.distribution:
        return package.text
    # With torch in the cell, TensorFlow uses the CUDA libraries that torch pins.
    brings_cuda = name == "tensorflow" and cell.device is not Device.CPU and not cell.torch
    extra = (
        "[and-cuda]" if brings_cuda and Version(package.version or "3") >= Version("2.14") else ""
    )
    return (
        f"{name}{extra}=={package.version}" if package.version else f"{name}{extra}{package.text}"
    )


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
    return "horovod[spark]" if cell.spark else "horovod"


def constraints(cell: Cell) -> list[str]:
    return sorted({*cell.constraints, *(pin for rule in cell.rules for pin in rule.pins)})


def exact_pins(wanted: list[str]) -> dict[str, str]:
    pins = {}
    for requirement in map(Requirement, wanted):
        for specifier in requirement.specifier:
            if specifier.operator in ("==", "===") and "*" not in specifier.version:
                pins[str(canonicalize_name(requirement.name))] = specifier.version
    return pins


def torch_backend(cell: Cell) -> str | None:
    """`cpu` for torch 2.0.0+cpu, which only PyTorch's own index has."""
    return Version(cell.torch.version).local if cell.torch and cell.torch.version else None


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
    if cell.spark:
        specs["java"] = ["openjdk 11.*"]
    if cell.cuda and not base_of(cell):
        release = ".".join(cell.cuda.split(".")[:2])
        specs["cuda"] = [f"cuda-version {release}.*", "cuda-nvcc-impl", "cuda-cudart-dev", "nccl"]
    by_rule = {spec.split()[0]: spec for rule in cell.rules for spec in rule.conda}
    return {
        name: [by_rule.get(spec.split()[0], spec) for spec in listed]
        for name, listed in specs.items()
    }
