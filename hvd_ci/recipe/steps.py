"""A build as data: steps that say what they come after, which both engines run in sorted order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from typing import Literal

from hvd_ci.matrix.model import Cell, Checkout, Controller, GitRef, Index, Pairs, Release
from hvd_ci.matrix.package_format import COMMON_LAYER
from hvd_ci.recipe import compiling, requirements, variables
from hvd_ci.recipe.compiling import extension_folder, extension_names
from hvd_ci.recipe.from_source import FromSource, from_source
from hvd_ci.recipe.layers import layers_of, own_layer, warm_ups
from hvd_ci.recipe.lockfile import PROJECTS
from hvd_ci.recipe.patching import PATCHES, patch_name
from hvd_ci.recipe.sources import staged_path


@dataclass(frozen=True)
class Product:
    """A path under the image's root that another step made."""

    step: str
    path: str


@dataclass(frozen=True)
class Step:
    id: str
    title: str
    # A guest program and its arguments. Empty for a step that only keeps a product, or runs apt.
    command: tuple[str, ...] = ()
    # The step whose files it starts from, or "tools". A step of the image is given this by sorting.
    on: str = ""
    # Steps that come first, where the cell has them.
    after: tuple[str, ...] = ()
    # Seen while it runs, and not kept.
    uses: tuple[Product, ...] = ()
    keeps: Product | None = None
    # In an image, link the kept programs to where a shell with no PATH looks.
    links_programs: bool = False
    # Paths in images/, each with its name under build/context/.
    reads: Pairs = ()
    apt: tuple[str, ...] = ()
    in_image: bool = False
    downloads: bool = False
    # It makes the cell's Python from the base image's, which therefore runs it.
    adopts_python: bool = False
    phase: Literal["install", "compile", "verify"] = "install"

    @property
    def needs(self) -> tuple[str, ...]:
        products = (*self.uses, *([self.keeps] if self.keeps else []))
        return (self.on, *self.after, *(product.step for product in products))


_RECORDS = Product("read-lock", "build/records")


def _layer(name: str) -> Product:
    return Product("read-lock", f"build/layers/{name}.json")


def _conda_product(name: str) -> Product:
    return Product(f"get-{name}", "build/toolchain" if name == "toolchain" else name)


def _once_there(cell: Cell, axes: Sequence[str]) -> str:
    """The first step of the image after which the small packages and these axes are there."""
    if compiled := [each.name for each in from_source(cell) if each.name in axes]:
        return f"add-wheel-{compiled[-1]}"
    needed = [COMMON_LAYER, *(own_layer(cell, axis) for axis in axes)]
    return f"install-{max(needed, key=layers_of(cell).index)}"


def _before_compiling(cell: Cell) -> str:
    return _once_there(cell, compiling.compiled_after(cell))


def _with_python(cell: Cell) -> str:
    return "adopt-python" if cell.existing else "add-python"


def _index_options(indexes: Sequence[Index]) -> list[str]:
    return [word for index in indexes for word in ("--index", index.name, index.url)]


def _toolkit_options(cell: Cell, conda: list[str]) -> list[str]:
    options = ["--debug-info"] if cell.debug_info else []
    options += ["--oneccl"] if cell.controller is Controller.ONECCL else []
    cuda = "cuda" if "cuda" in conda else "/usr/local/cuda"
    return [*options, f"--cuda={cuda}"] if cell.cuda else options


def _named_files(cell: Cell) -> tuple[Product, ...]:
    return (Product("get-inputs", "build/inputs"),) if variables.staged_path(cell) else ()


def _wheel_inputs(cell: Cell) -> tuple[Product, ...]:
    """What it takes to run a checkout's setup.py as pip does."""
    sdist = Product("make-sdist", "build/source/sdist")
    return (sdist, _layer("conda-toolchain"), *_named_files(cell))


def _setup_steps(cell: Cell) -> Iterator[Step]:
    """They stand on the cell's packages, as `pip install --no-build-isolation` would."""
    yield Step(
        "make-sdist",
        "making Horovod's source package",
        ("build.sdist", *compiling.settings(cell)),
        on=_before_compiling(cell),
        uses=(Product("get-source", "build/source/checkout"), *_named_files(cell)),
    )
    for name in extension_names(cell):
        yield Step(
            f"ask-{name}",
            "asking setup.py how to run CMake",
            ("build.ask", name, *compiling.settings(cell, name)),
            on=_before_compiling(cell),
            uses=_wheel_inputs(cell),
        )


def _compile(cell: Cell, name: str, conda: list[str]) -> Step:
    frameworks = compiling.frameworks_in(cell, name)
    command = ["build.compile", *frameworks, *compiling.targets(cell, name)]
    command += ["--together"] if name == compiling.TOGETHER else []
    command += _toolkit_options(cell, conda)
    command += [f"--env={setting}" for setting in compiling.settings(cell, name)]
    source = Product("get-source", "build/source/native")
    if not isinstance(cell.horovod, Release):
        command.append("--checkout")
        source = Product(f"ask-{name}", f"build/source/for-{name}")
    wanted = ("toolchain", *(["mpi"] if compiling.uses_mpi(cell) else []), "cuda")
    tools = [_conda_product(env) for env in wanted if env in conda]
    return Step(
        f"compile-{name}",
        f"compiling Horovod for {', '.join(frameworks)}",
        tuple(command),
        on=_before_compiling(cell),
        uses=(source, *tools, *_named_files(cell)),
        phase="compile",
    )


def _from_source(
    cell: Cell, package: FromSource, conda: list[str], indexes: Sequence[Index]
) -> Iterator[Step]:
    name, staged = package.name, package.staged_path
    about = _layer(f"source-{name}")
    yield Step(
        f"fetch-{name}",
        f"fetching the source of {name}",
        ("build.fetch", name, *(["--staged"] if staged else _index_options(indexes))),
        on="tools",
        reads=((staged, f"source-{name}.tar"),) if staged else (),
        uses=(about,),
        downloads=True,
    )
    backend = Product(f"backend-{name}", f"build/backends/{name}")
    yield Step(
        backend.step,
        f"installing what builds {name}",
        ("build.install", backend.step, f"--target={backend.path}", *_index_options(indexes)),
        on=_with_python(cell),
        uses=(_layer(backend.step),),
        downloads=True,
    )
    against = {
        requirements.distribution_of(cell, axis, platform)
        for axis in package.after
        for platform in requirements.CONDA_SUBDIRS
    }
    of_cell = compiling.given_variables(cell, for_horovod=False).items()
    command = ["build.native", name, f"--subdirectory={package.subdirectory}"]
    command += [*_toolkit_options(cell, conda), *(f"--against={each}" for each in sorted(against))]
    command += ["--mpi"] if package.uses_mpi else []
    command += ["--system"] if cell.existing or variables.has_own_system(cell) else []
    command += [f"--cell-env={key}={value}" for key, value in of_cell]
    command += [f"--env={key}={value}" for key, value in package.env]
    wanted = ("toolchain", *(["mpi"] if package.uses_mpi else []), "cuda")
    tools = [_conda_product(env) for env in wanted if env in conda]
    source = Product(f"fetch-{name}", f"build/fetched/{name}")
    yield Step(
        f"compile-{name}",
        f"compiling {name}",
        tuple(command),
        on=_once_there(cell, package.after),
        uses=(about, source, backend, *tools, *_named_files(cell)),
        phase="compile",
    )


def _side_steps(cell: Cell, conda: list[str], indexes: Sequence[Index]) -> Iterator[Step]:
    sources = (f"--source={each.name}={each.distribution}" for each in from_source(cell))
    command = ("build.layers", *layers_of(cell), *sources)
    yield Step("read-lock", "reading the lock", command, on="tools", reads=((cell.name, "cell"),))
    left_out = {name: each.leave_out for name, each in requirements.conda_folders(cell).items()}
    for name in conda:
        yield Step(
            f"get-{name}",
            f"fetching {name}",
            ("build.conda", name, _conda_product(name).path, *left_out.get(name, ())),
            on="tools",
            uses=(_layer(f"conda-{name}"),),
            downloads=True,
        )
    if named := variables.staged_path(cell):
        title, reads = "copying the files that `env` names", ((named, "inputs.tar"),)
        yield Step("get-inputs", title, ("build.inputs",), on="tools", reads=reads)
    for package in from_source(cell):
        yield from _from_source(cell, package, conda, indexes)
    if cell.horovod:
        yield from _horovod_steps(cell, conda)


def _horovod_steps(cell: Cell, conda: list[str]) -> Iterator[Step]:
    source = cell.horovod
    staged = [(staged_path(source), "source.tar")] if isinstance(source, Checkout | GitRef) else []
    patches = [patch_name(patch) for patch in cell.all_patches]
    yield Step(
        "get-source",
        "preparing Horovod's source",
        ("build.source", *(["--staged"] if staged else []), *(f"--patch={p}" for p in patches)),
        reads=(*staged, *((f"{PATCHES}/{name}", f"patches/{name}") for name in patches)),
        on="tools",
        uses=(_layer("horovod"), _conda_product("python")),
        downloads=True,
    )
    if staged:
        yield from _setup_steps(cell)
    for name in extension_names(cell):
        yield _compile(cell, name, conda)


def _last_steps(cell: Cell, indexes: Sequence[Index]) -> Iterator[Step]:
    """Those on top of all that is downloaded, each after the one before."""
    if requirements.OWN_CONDA in requirements.conda_folders(cell):
        yield Step("link-libraries", "showing conda's libraries to Python", ("build.libraries",))
    if cell.requested.projects:
        layer = f"backend-{PROJECTS}"
        command = ("build.install", layer, "--target=backend", *_index_options(indexes))
        title = "installing what builds the project"
        yield Step("add-backend", title, command, uses=(_layer(layer),), downloads=True)
    for name in (package.name for package in from_source(cell)):
        built = Product(f"compile-{name}", extension_folder(name))
        yield Step(f"add-wheel-{name}", f"installing {name}", ("build.place", name), uses=(built,))
    yield _install_horovod(cell) if cell.horovod else _keep_records()


def _keep_records() -> Step:
    return Step("add-records", "adding the lock", ("build.records",), uses=(_RECORDS,))


def _install_horovod(cell: Cell) -> Step:
    names = extension_names(cell)
    command = ["build.package", *names]
    source: tuple[Product, ...] = (Product("get-source", "build/source/package"),)
    if not isinstance(cell.horovod, Release):
        command.append(f"--checkout={requirements.horovod(cell)}")
        command += [f"--env={setting}" for setting in compiling.settings(cell)]
        source = _wheel_inputs(cell)
    built = (Product(f"compile-{name}", extension_folder(name)) for name in names)
    return Step(
        "install-horovod", "installing Horovod", tuple(command), uses=(*source, _RECORDS, *built)
    )


def _image_steps(cell: Cell, conda: list[str], indexes: tuple[Index, ...]) -> Iterator[Step]:
    layers = layers_of(cell)
    installs = tuple(f"install-{layer}" for layer in layers)
    common = layers.index(COMMON_LAYER)
    yield Step("add-python", "adding Python", keeps=_conda_product("python"))
    if cell.existing:
        title, uses = "taking the existing Python", (_layer("existing"),)
        step = Step("adopt-python", title, ("build.adopt",), after=("add-python",), uses=uses)
        yield replace(step, adopts_python=True)
    # These lie under the small packages, which differ anyway between cells with and without them.
    below = installs[:common]
    for name in requirements.conda_folders(cell):
        yield Step(f"add-{name}", f"adding {name}", after=below, keeps=_conda_product(name))
        below += (f"add-{name}",)
    if cell.apt:
        yield Step("add-apt", "installing system packages", after=below, apt=cell.apt)
    for position, layer in enumerate(layers):
        command = ["build.install", layer]
        command += _index_options(indexes)
        command += [f"--import={module}" for module in warm_ups(cell, layer)]
        after = (_with_python(cell), *installs[:position])
        after += (*below, "add-apt") if position == common else ()
        after += ("add-cuda",) if position > common else ()
        yield Step(
            installs[position],
            f"installing {layer}",
            tuple(command),
            after=after,
            uses=(_layer(layer),),
            downloads=True,
        )
    for name, after in (("cuda", (installs[common],)), ("mpi", (*installs, "add-cuda"))):
        if name in conda:
            step = Step(f"add-{name}", f"adding {name}", after=after, keeps=_conda_product(name))
            # Horovod on Spark starts mpirun with an empty environment.
            yield replace(step, links_programs=name == "mpi")
    if variables.staged_path(cell):
        after, kept = (*installs, "add-cuda", "add-mpi"), Product("get-inputs", "inputs")
        yield Step("add-inputs", "adding the libraries that `env` names", after=after, keeps=kept)
    below = (*installs, "add-cuda", "add-mpi", "add-inputs")
    for step in _last_steps(cell, indexes):
        yield replace(step, after=below)
        below = (step.id,)
    yield Step(
        "verify",
        "verifying",
        ("probe", "--expected", "expected.json", "--lock", "lock.json", "--out", "verified.json"),
        after=below,
        phase="verify",
    )


def steps_for(cell: Cell, indexes: tuple[Index, ...] = ()) -> tuple[Step, ...]:
    conda = list(requirements.conda_specs(cell, "x86_64"))
    image = [replace(step, in_image=True) for step in _image_steps(cell, conda, indexes)]
    return in_order([*_side_steps(cell, conda, indexes), *image])


def in_order(steps: list[Step]) -> tuple[Step, ...]:
    """Sort by declared needs, and stand each step of the image on the one before it."""
    by_id = {step.id: step for step in steps}
    graph = {step.id: [need for need in step.needs if need in by_id] for step in steps}
    ordered, previous = [], "base"
    for name in TopologicalSorter(graph).static_order():
        step = by_id[name]
        if step.in_image:
            step, previous = replace(step, on=previous), name
        ordered.append(step)
    return tuple(ordered)
