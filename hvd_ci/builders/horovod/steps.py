"""The steps that compile and install Horovod."""

from collections.abc import Iterator

from hvd_ci.builders.horovod import options
from hvd_ci.builders.step import (
    RECORDS,
    Product,
    Step,
    compiled_product,
    env_files,
    fetched_source,
    locked_layer,
    ready_to_compile,
    toolchain,
    toolkit_options,
)
from hvd_ci.matrix.model import Cell
from hvd_ci.spec import requirements
from hvd_ci.spec.compiled_packages import CompiledPackage

_PROGRAMS = "builders.horovod.guest"


def _setup_py_inputs(cell: Cell) -> tuple[Product, ...]:
    """Return what it takes to run a checkout's setup.py as pip does."""
    sdist = Product("make-sdist", "build/source/sdist")
    return (sdist, locked_layer("conda-toolchain"), *env_files(cell))


def _setup_py_steps(cell: Cell, package: CompiledPackage) -> Iterator[Step]:
    """Run a checkout's setup.py on the cell's packages, as `--no-build-isolation` would."""
    yield Step(
        "make-sdist",
        "making Horovod's source package",
        (f"{_PROGRAMS}.sdist", *options.settings(cell)),
        on=ready_to_compile(cell, package),
        uses=(fetched_source(package), *env_files(cell)),
        tmpfs=True,
    )
    for name in options.extension_names(cell):
        yield Step(
            f"ask-{name}",
            "asking setup.py how to run CMake",
            (f"{_PROGRAMS}.record_cmake_args", name, *options.settings(cell, name)),
            on=ready_to_compile(cell, package),
            uses=_setup_py_inputs(cell),
            tmpfs=True,
        )


def _compile(cell: Cell, package: CompiledPackage, name: str) -> Step:
    frameworks = options.frameworks_in(cell, name)
    command = [f"{_PROGRAMS}.compile", *frameworks, *options.targets(cell, name)]
    if name == options.TOGETHER:
        command.append("--together")
    command += toolkit_options(cell)
    command += [f"--env={setting}" for setting in options.settings(cell, name)]
    source = fetched_source(package)
    if package.source:
        command.append("--checkout")
        source = Product(f"ask-{name}", f"build/source/for-{name}")
    return Step(
        f"compile-{name}",
        f"compiling Horovod for {', '.join(frameworks)}",
        tuple(command),
        on=ready_to_compile(cell, package),
        uses=(source, *toolchain(cell, package), *env_files(cell)),
        uses_uv=False,
        phase="compile",
    )


def compile_steps(cell: Cell, package: CompiledPackage) -> Iterator[Step]:
    if package.source:
        yield from _setup_py_steps(cell, package)
    for name in options.extension_names(cell):
        yield _compile(cell, package, name)


def install_step(cell: Cell, package: CompiledPackage) -> Step:
    names = options.extension_names(cell)
    command = [f"{_PROGRAMS}.install", *names]
    source: tuple[Product, ...] = (fetched_source(package),)
    if package.source:
        command.append(f"--checkout={package.with_extras}")
        if cell.existing or requirements.overrides(cell, with_files=True):
            command.append("--no-deps")
        command += [f"--env={setting}" for setting in options.settings(cell)]
        source = _setup_py_inputs(cell)
    uses = (*source, RECORDS, *map(compiled_product, names))
    # With debug information, the copies of the extensions could fill a small machine's memory.
    tmpfs = bool(package.source) and not cell.debug_info
    return Step("install-horovod", "installing Horovod", tuple(command), uses=uses, tmpfs=tmpfs)
