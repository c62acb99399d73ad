"""The steps that fetch and compile any other package that is built from its source."""

from collections.abc import Iterable, Iterator, Sequence

from packaging.requirements import Requirement

from hvd_ci.matrix.model import Cell, Checkout, GitRef, Index, Matrix
from hvd_ci.matrix.pip import projects
from hvd_ci.recipe.steps.step import (
    Product,
    Step,
    conda_product,
    index_options,
    locked_layer,
    named_files,
    once_there,
    toolkit_options,
    with_python,
)
from hvd_ci.spec import compile_options, env_paths, requirements
from hvd_ci.spec.compiled_packages import FromSource, from_source


def compile_package(
    cell: Cell, package: FromSource, conda: list[str], indexes: Sequence[Index]
) -> Iterator[Step]:
    name, staged = package.name, package.staged_path
    about = locked_layer(f"source-{name}")
    yield Step(
        f"fetch-{name}",
        f"fetching the source of {name}",
        ("build.fetch", name, *(["--staged"] if staged else index_options(indexes))),
        on="tools",
        reads=((staged, f"source-{name}.tar"),) if staged else (),
        uses=(about,),
        downloads=True,
    )
    backend = Product(f"backend-{name}", f"build/backends/{name}")
    yield Step(
        backend.step,
        f"installing what builds {name}",
        ("build.install", backend.step, f"--target={backend.path}", *index_options(indexes)),
        on=with_python(cell),
        uses=(locked_layer(backend.step),),
        downloads=True,
    )
    against = {
        requirements.distribution_of(cell, axis, platform)
        for axis in package.against
        for platform in requirements.CONDA_SUBDIRS
    }
    of_cell = compile_options.given_variables(cell, for_horovod=False).items()
    command = ["build.native", name, f"--subdirectory={package.subdirectory}"]
    command += [*toolkit_options(cell, conda), *(f"--against={each}" for each in sorted(against))]
    command += ["--mpi"] if package.uses_mpi else []
    command += ["--system"] if cell.existing or env_paths.has_own_system(cell) else []
    command += [f"--cell-env={key}={value}" for key, value in of_cell]
    command += [f"--env={key}={value}" for key, value in package.env]
    wanted = ("toolchain", *(["mpi"] if package.uses_mpi else []), "cuda")
    tools = [conda_product(env) for env in wanted if env in conda]
    source = Product(f"fetch-{name}", f"build/fetched/{name}")
    yield Step(
        f"compile-{name}",
        f"compiling {name}",
        tuple(command),
        on=once_there(cell, (*package.after, *package.built_after)),
        uses=(about, source, backend, *tools, *named_files(cell)),
        phase="compile",
    )


def _names(texts: Iterable[str]) -> list[str]:
    """With their extras. An address has no place in a Dockerfile."""
    each = map(Requirement, texts)
    return sorted({requirements.with_extras(it.name, sorted(it.extras)) for it in each})


def _built(cell: Cell) -> list[str]:
    extras = {each.distribution: each.extras for each in cell.requested.git}
    names = (package.distribution for package in from_source(cell))
    horovod = [requirements.horovod(cell)] if isinstance(cell.horovod, Checkout | GitRef) else []
    return [*(requirements.with_extras(name, extras.get(name, ())) for name in names), *horovod]


def roots_and_overrides(cell: Cell) -> tuple[list[str], list[str]]:
    """What the cell asks for besides its lock's `requirements`, and what it overrides."""
    asked = cell.requested
    roots = [*(text for role, text in asked.read if role == "pip"), *_built(cell)]
    roots += [requirements.horovod(cell)] if cell.horovod else []
    overrides = [*requirements.overrides(cell, with_files=True)]
    for file in asked.files:
        # These are left to uv, unread.
        exact = [requirements.name_in(line) for line in file.lines if "===" in line]
        {"pip": roots, "overrides": overrides}.get(file.role, []).extend(exact)
    overrides += [each.distribution for each in asked.git if each.overrides]
    return _names(roots), _names(overrides)


def check_requirements(matrix: Matrix, cell: Cell) -> Iterator[Step]:
    """Where a setup.py has run again since the lock was made, and may have said something else."""
    if not (built := _built(cell)):
        return
    roots, overrides = roots_and_overrides(cell)
    command = ["build.requires", *built, *(f"--override={each}" for each in overrides)]
    sources = (cell.horovod, *(package.source for package in from_source(cell)))
    # A project is in no image, so only one that lists its requirements can answer for them here.
    described = (projects.read_pyproject(matrix.root / it.path) for it in cell.requested.projects)
    editable = any(isinstance(each, Checkout) for each in sources)
    if editable and all(map(projects.static_metadata, described)):
        command += ["--no-others", *(f"--root={each}" for each in roots if each not in built)]
    yield Step("check-requirements", "checking the built packages' requirements", tuple(command))
