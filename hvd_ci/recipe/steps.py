"""A build as data: steps that say what they come after, which both engines run in sorted order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from typing import Literal

from hvd_ci.matrix.model import Cell, Controller, Index, Pairs, Release
from hvd_ci.matrix.package_format import COMMON_LAYER
from hvd_ci.recipe import compiling, requirements, variables
from hvd_ci.recipe.compiling import extension_folder, extension_names
from hvd_ci.recipe.layers import layers_of, own_layer, warm_ups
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
    phase: Literal["install", "compile", "verify"] = "install"

    @property
    def needs(self) -> tuple[str, ...]:
        products = (*self.uses, *([self.keeps] if self.keeps else []))
        return (self.on, *self.after, *(product.step for product in products))


def _layer(name: str) -> Product:
    return Product("read-lock", f"build/layers/{name}.json")


def _conda_product(name: str) -> Product:
    return Product(f"get-{name}", "build/toolchain" if name == "toolchain" else name)


def _before_compiling(cell: Cell) -> str:
    """The first step of the image after which all that Horovod is compiled after is there."""
    needed = [COMMON_LAYER, *(own_layer(cell, axis) for axis in compiling.compiled_after(cell))]
    return f"install-{max(needed, key=layers_of(cell).index)}"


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
    command += ["--debug-info"] if cell.debug_info else []
    command += ["--oneccl"] if cell.controller is Controller.ONECCL else []
    command += [f"--cuda={'cuda' if 'cuda' in conda else '/usr/local/cuda'}"] if cell.cuda else []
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


def _side_steps(cell: Cell, conda: list[str]) -> Iterator[Step]:
    command = ("build.layers", *layers_of(cell))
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
    source = cell.horovod
    staged = [] if isinstance(source, Release) else [(staged_path(source), "source.tar")]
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
    if named := variables.staged_path(cell):
        title, reads = "copying the files that `env` names", ((named, "inputs.tar"),)
        yield Step("get-inputs", title, ("build.inputs",), on="tools", reads=reads)
    if staged:
        yield from _setup_steps(cell)
    for name in extension_names(cell):
        yield _compile(cell, name, conda)


def _image_steps(cell: Cell, conda: list[str], indexes: tuple[Index, ...]) -> Iterator[Step]:
    layers = layers_of(cell)
    installs = tuple(f"install-{layer}" for layer in layers)
    common = layers.index(COMMON_LAYER)
    yield Step("add-python", "adding Python", keeps=_conda_product("python"))
    # These lie under the small packages, which differ anyway between cells with and without them.
    below = installs[:common]
    for name in requirements.conda_folders(cell):
        yield Step(f"add-{name}", f"adding {name}", after=below, keeps=_conda_product(name))
        below += (f"add-{name}",)
    if cell.apt:
        yield Step("add-apt", "installing system packages", after=below, apt=cell.apt)
    for position, layer in enumerate(layers):
        command = ["build.install", layer]
        command += [word for index in indexes for word in ("--index", index.name, index.url)]
        command += [f"--import={module}" for module in warm_ups(cell, layer)]
        after = ("add-python", *installs[:position])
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
    names = extension_names(cell)
    command = ["build.package", *names]
    source: tuple[Product, ...] = (Product("get-source", "build/source/package"),)
    if not isinstance(cell.horovod, Release):
        command.append(f"--checkout={requirements.horovod(cell)}")
        command += [f"--env={setting}" for setting in compiling.settings(cell)]
        source = _wheel_inputs(cell)
    yield Step(
        "install-horovod",
        "installing Horovod",
        tuple(command),
        after=(*installs, "add-cuda", "add-mpi", "add-inputs"),
        uses=(
            *source,
            Product("read-lock", "build/records"),
            *(Product(f"compile-{name}", extension_folder(name)) for name in names),
        ),
    )
    yield Step(
        "verify",
        "verifying",
        ("probe", "--expected", "expected.json", "--lock", "lock.json", "--out", "verified.json"),
        after=("install-horovod",),
        phase="verify",
    )


def steps_for(cell: Cell, indexes: tuple[Index, ...] = ()) -> tuple[Step, ...]:
    conda = list(requirements.conda_specs(cell, "x86_64"))
    image = [replace(step, in_image=True) for step in _image_steps(cell, conda, indexes)]
    return in_order([*_side_steps(cell, conda), *image])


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
