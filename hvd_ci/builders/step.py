"""One step of a build, and what steps of every kind refer to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hvd_ci.matrix.model import Cell, Index, Pairs
from hvd_ci.matrix.schema.package_format import COMMON_LAYER
from hvd_ci.spec import env_paths, requirements
from hvd_ci.spec.compiled_packages import CompiledPackage, other_packages
from hvd_ci.spec.layers import layers_of, own_layer
from hvd_ci.support.redaction import has_token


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
    # It changes the system under the cell, which a folder on the host does not have.
    of_system: bool = False
    uses_uv: bool = True
    # It makes and removes thousands of small files, so a container gets /tmp in memory.
    tmpfs: bool = False
    phase: Literal["install", "compile", "verify"] = "install"

    @property
    def needs(self) -> tuple[str, ...]:
        products = (*self.uses, *([self.keeps] if self.keeps else []))
        return (self.on, *self.after, *(product.step for product in products))


RECORDS = Product("read-lock", "build/records")


def locked_layer(name: str) -> Product:
    return Product("read-lock", f"build/layers/{name}.json")


def conda_product(name: str) -> Product:
    return Product(f"get-{name}", "build/toolchain" if name == "toolchain" else name)


def fetched_source(package: CompiledPackage) -> Product:
    return Product(f"fetch-{package.name}", f"build/fetched/{package.name}")


def extension_folder(name: str) -> str:
    return f"build/extensions/{name}"


def compiled_product(name: str) -> Product:
    return Product(f"compile-{name}", extension_folder(name))


def toolchain(cell: Cell, package: CompiledPackage) -> tuple[Product, ...]:
    """Return the conda environments that a compile of this package needs."""
    wanted = ("toolchain", "mpi", "cuda") if package.uses_mpi else ("toolchain", "cuda")
    present = requirements.conda_specs(cell, "x86_64")
    return tuple(conda_product(name) for name in wanted if name in present)


def ready_to_compile(cell: Cell, package: CompiledPackage) -> str:
    """Return the first step of the image after which all that the package needs is installed."""
    earlier = [each.name for each in other_packages(cell) if each.name in package.built_after]
    if earlier:
        return f"add-wheel-{earlier[-1]}"
    needed = [COMMON_LAYER, *(own_layer(cell, axis) for axis in package.after)]
    return f"install-{max(needed, key=layers_of(cell).index)}"


def with_python(cell: Cell) -> str:
    return "adopt-python" if cell.existing else "add-python"


def private_indexes(indexes: Sequence[Index]) -> dict[str, str]:
    """Return the URLs that go in secret variables, since a command stays in an image's history."""
    return {_url_or_variable(index): index.url for index in indexes if has_token(index.url)}


def _url_or_variable(index: Index) -> str:
    variable = "HVD_CI_INDEX_" + re.sub(r"\W", "_", index.name.upper())
    return variable if has_token(index.url) else index.url


def index_options(indexes: Sequence[Index]) -> list[str]:
    return [word for index in indexes for word in ("--index", index.name, _url_or_variable(index))]


def toolkit_options(cell: Cell) -> list[str]:
    options = ["--debug-info"] if cell.debug_info else []
    options += [f"--intel={cell.controller.value}"] if cell.controller.has_intel_mpi else []
    cuda = "/usr/local/cuda" if requirements.base_of(cell) else "cuda"
    return [*options, f"--cuda={cuda}"] if cell.cuda else options


def env_files(cell: Cell) -> tuple[Product, ...]:
    return (Product("get-inputs", "build/inputs"),) if env_paths.staged_path(cell) else ()
