"""What Horovod's extensions are compiled after, and with, as the packages' descriptions have it."""

from hvd_ci.guest.build.settings import REACHES_COMPILER
from hvd_ci.matrix import cuda
from hvd_ci.matrix.model import HOROVOD, Cell, Device
from hvd_ci.matrix.schema.package_format import Compile, HorovodExtension
from hvd_ci.spec import runtime_env

# The one extension of `compile: together`, which holds all of a cell's frameworks.
TOGETHER = "together"


def extension_names(cell: Cell) -> tuple[str, ...]:
    if not cell.horovod:
        return ()
    return (TOGETHER,) if cell.compile == "together" else cell.frameworks


def frameworks_in(cell: Cell, name: str) -> tuple[str, ...]:
    return cell.frameworks if name == TOGETHER else (name,)


def extension_folder(name: str) -> str:
    return f"build/extensions/{name}"


def _described(cell: Cell) -> Compile:
    return cell.catalog.every_kind[HOROVOD].compile or Compile()


def _extensions(cell: Cell) -> dict[str, HorovodExtension]:
    return {name: kind.extension for name, kind in cell.catalog.kinds.items() if kind.extension}


def compiled_after(cell: Cell) -> list[str]:
    """The cell's packages that have to be installed first."""
    wanted = {*_described(cell).after, *cell.frameworks}
    return [axis for axis in cell.packages if axis in wanted]


def compiled_against(cell: Cell, name: str) -> list[str]:
    """Those of them that this extension has to be compiled again for. Other frameworks are not."""
    others = set(cell.frameworks) - set(frameworks_in(cell, name))
    return [axis for axis in compiled_after(cell) if axis not in others]


def uses_mpi(cell: Cell) -> bool:
    return "mpi" in _described(cell).after


def targets(cell: Cell, name: str) -> list[str]:
    """The compile step's options that say what it needs to know of each framework."""
    options = []
    for framework, extension in _extensions(cell).items():
        built = framework in frameworks_in(cell, name)
        options.append(f"--{'target' if built else 'other-target'}={extension.target}")
        options += [f"--merge={framework}"] if built and extension.merge else []
    return options


def given_variables(cell: Cell, for_horovod: bool = True) -> dict[str, str]:
    """Those for the compiler that descriptions and the cell give. They may name files."""
    given = runtime_env.given_variables(cell, runtime_env.IMAGE_ROOT)
    reaching = {name: value for name, value in given.items() if REACHES_COMPILER.fullmatch(name)}
    if for_horovod and cell.horovod:
        return {**_described(cell).env, **reaching}
    return {name: value for name, value in reaching.items() if not name.startswith("HOROVOD_")}


def settings(cell: Cell, name: str = TOGETHER) -> list[str]:
    """The compiler's variables, as NAME=VALUE."""
    wanted = {
        **{e.switch: each in frameworks_in(cell, name) for each, e in _extensions(cell).items()},
        "MPI": cell.controller.has_mpi,
        "GLOO": cell.controller.has_gloo,
    }
    env = {f"HOROVOD_{'WITH' if on else 'WITHOUT'}_{part}": "1" for part, on in wanted.items()}
    if cell.device is Device.GPU:
        env.update(HOROVOD_GPU_OPERATIONS="NCCL", HOROVOD_NCCL_LINK="SHARED")
    if toolkit := cuda.toolkit_of(cell):
        env["HOROVOD_BUILD_CUDA_CC_LIST"] = cuda.architectures(toolkit)
    return [f"{key}={value}" for key, value in {**env, **given_variables(cell)}.items()]
