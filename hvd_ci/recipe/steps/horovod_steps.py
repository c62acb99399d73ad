"""The steps that fetch, compile and install Horovod."""

from collections.abc import Iterator

from hvd_ci.matrix.model import Cell, Checkout, GitRef, Release
from hvd_ci.recipe.steps.step import (
    RECORDS,
    Product,
    Step,
    conda_product,
    locked_layer,
    named_files,
    once_there,
    toolkit_options,
)
from hvd_ci.sources.horovod_source import staged_path
from hvd_ci.sources.patches import PATCHES, patch_name
from hvd_ci.spec import compile_options, requirements
from hvd_ci.spec.compile_options import extension_folder, extension_names


def _before_compiling(cell: Cell) -> str:
    return once_there(cell, compile_options.compiled_after(cell))


def _wheel_inputs(cell: Cell) -> tuple[Product, ...]:
    """What it takes to run a checkout's setup.py as pip does."""
    sdist = Product("make-sdist", "build/source/sdist")
    return (sdist, locked_layer("conda-toolchain"), *named_files(cell))


def _setup_steps(cell: Cell) -> Iterator[Step]:
    """They stand on the cell's packages, as `pip install --no-build-isolation` would."""
    yield Step(
        "make-sdist",
        "making Horovod's source package",
        ("build.sdist", *compile_options.settings(cell)),
        on=_before_compiling(cell),
        uses=(Product("get-source", "build/source/checkout"), *named_files(cell)),
    )
    for name in extension_names(cell):
        yield Step(
            f"ask-{name}",
            "asking setup.py how to run CMake",
            ("build.ask", name, *compile_options.settings(cell, name)),
            on=_before_compiling(cell),
            uses=_wheel_inputs(cell),
        )


def _compile(cell: Cell, name: str, conda: list[str]) -> Step:
    frameworks = compile_options.frameworks_in(cell, name)
    command = ["build.compile", *frameworks, *compile_options.targets(cell, name)]
    command += ["--together"] if name == compile_options.TOGETHER else []
    command += toolkit_options(cell, conda)
    command += [f"--env={setting}" for setting in compile_options.settings(cell, name)]
    source = Product("get-source", "build/source/native")
    if not isinstance(cell.horovod, Release):
        command.append("--checkout")
        source = Product(f"ask-{name}", f"build/source/for-{name}")
    wanted = ("toolchain", *(["mpi"] if compile_options.uses_mpi(cell) else []), "cuda")
    tools = [conda_product(env) for env in wanted if env in conda]
    return Step(
        f"compile-{name}",
        f"compiling Horovod for {', '.join(frameworks)}",
        tuple(command),
        on=_before_compiling(cell),
        uses=(source, *tools, *named_files(cell)),
        phase="compile",
    )


def compile_horovod(cell: Cell, conda: list[str]) -> Iterator[Step]:
    source = cell.horovod
    staged = [(staged_path(source), "source.tar")] if isinstance(source, Checkout | GitRef) else []
    patches = [patch_name(patch) for patch in cell.all_patches]
    yield Step(
        "get-source",
        "preparing Horovod's source",
        ("build.source", *(["--staged"] if staged else []), *(f"--patch={p}" for p in patches)),
        reads=(*staged, *((f"{PATCHES}/{name}", f"patches/{name}") for name in patches)),
        on="tools",
        uses=(locked_layer("horovod"), conda_product("python")),
        downloads=True,
    )
    if staged:
        yield from _setup_steps(cell)
    for name in extension_names(cell):
        yield _compile(cell, name, conda)


def install_horovod(cell: Cell) -> Step:
    names = extension_names(cell)
    command = ["build.package", *names]
    source: tuple[Product, ...] = (Product("get-source", "build/source/package"),)
    if not isinstance(cell.horovod, Release):
        command.append(f"--checkout={requirements.horovod(cell)}")
        command += ["--no-deps"] if cell.existing or requirements.overrides(cell, True) else []
        command += [f"--env={setting}" for setting in compile_options.settings(cell)]
        source = _wheel_inputs(cell)
    built = (Product(f"compile-{name}", extension_folder(name)) for name in names)
    return Step(
        "install-horovod", "installing Horovod", tuple(command), uses=(*source, RECORDS, *built)
    )
