"""What the rest of hvd-ci may ask of an engine.

An image is named by a reference: a Docker image, or on the host an interpreter's path.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

from hvd_ci.support.errors import BadInput

if TYPE_CHECKING:
    from hvd_ci.engines.log import BuildLog
    from hvd_ci.recipe.recipe import Extension, Recipe
    from hvd_ci.support.cache_use import Stored


@dataclass(frozen=True)
class Mount:
    """A file or folder that a launch sees at another path. Both are resolved."""

    source: Path
    target: Path
    # It then needs an engine that `can_mount`, and a target that is there.
    writable: bool = False


class CannotMount(BadInput):
    """Something stands at a mount's target, or nothing can."""


@dataclass(frozen=True)
class Network:
    """A private network of the engine, on which each host finds the others by name."""

    id: str
    # By the host's name.
    addresses: Mapping[str, str]


@dataclass(frozen=True)
class Host:
    network: Network
    name: str


@dataclass(frozen=True)
class Launch:
    """One command to run in an image.

    Folders have the same absolute path inside as outside, and hvd-ci's guest and packages
    folders are always there.
    The image's own programs (`python`, `horovodrun`, `mpirun`) come first on PATH.
    It may change the image, as a container may: no other launch sees that. Its home and temporary
    folder are its own too, unless `env` names them. It inherits no variable from this process,
    unless the image is a Python that hvd-ci did not build.
    """

    argv: tuple[str, ...]
    workdir: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    # Device ids. The command sees these GPUs and no others.
    gpus: tuple[str, ...] = ()
    shm_bytes: int = 2**30
    network: Literal["none", "bridge", "host"] = "none"
    # A container runs as the calling user, unless this is set.
    root: bool = False
    # In order. What stands at their targets is covered. Nothing is left there afterwards.
    mounts: tuple[Mount, ...] = ()
    # On the host, it must not find the machine's CUDA toolkits, which a container would not have.
    compiles: bool = False
    # The rest is for a `ContainerEngine` alone. A host's network takes the place of `network`.
    host: Host | None = None
    # Run as a cluster would: under this user id, which has no name and no group of the image's,
    # with a read-only root and an empty /tmp.
    arbitrary_uid: int | None = None


@dataclass(frozen=True)
class Entry:
    """A compiled extension, as the store holds it."""

    files: Path
    # Of the files as they are now.
    digest: str

    @property
    def account(self) -> dict[str, Any]:
        """What the compile said of itself."""
        return dict(json.loads((self.files / "account.json").read_text()))


def compiled_for(extensions: Mapping[str, Entry]) -> list[str]:
    """The CPU features that an image with these needs: none, unless one has -march=native."""
    return sorted({name for entry in extensions.values() for name in entry.account.get("cpu", ())})


class Process(Protocol):
    def wait(self, timeout: float | None = None) -> int | None:
        """The exit code (128 + N after signal N), or None if it still runs after `timeout`."""

    def close(self) -> None:
        """End it and all that it started, and remove its container. Safe from any thread, twice."""


class CommandRunner(Protocol):
    """Runs a command in an image."""

    def start(self, image: str, launch: Launch, log: Path) -> Process:
        """Start a command whose output is appended to `log` as it comes."""

    def interact(self, image: str, launch: Launch) -> int:
        """Run a command on this process's own standard streams."""


class ImageBuilder(Protocol):
    """Builds an image from a recipe."""

    def check(self, recipe: Recipe) -> None:
        """Raise `Unavailable` if this engine cannot build the recipe here."""

    def no_cache(self) -> AbstractContextManager[None]:
        """Builds in this block use no stored layer, object or download, and replace them."""

    def replacing(self, recipe: Recipe, log: BuildLog) -> AbstractContextManager[None]:
        """The recipe's image is built again in this block. If that fails, the old one stays."""

    def survey(self, base: str | None) -> str:
        """What guest/inspect_python.py prints under the `python3` that a cell on this base has."""

    def base_layers(self, recipe: Recipe) -> Sequence[str]:
        """The digests that tell one version of the recipe's base image from another."""

    def prepare(self, recipe: Recipe, to_compile: Collection[str], log: BuildLog) -> None:
        """May run now, and once, what `assemble` and the compiles of these extensions need."""

    def compile(
        self,
        recipe: Recipe,
        extension: Extension,
        jobs: int,
        out: Path,
        log: BuildLog,
        earlier: Mapping[str, Entry],
    ) -> None:
        """Compile one extension into the folder `out`, with the `earlier` ones installed."""

    def assemble(self, recipe: Recipe, extensions: Mapping[str, Entry], log: BuildLog) -> str:
        """Build and verify the image from stored extensions, and only then give it its names."""

    def discard(self, recipe: Recipe) -> None:
        """Drop what an unfinished build left, and the cell's name if it is on an older image."""


class ImageKeeper(Protocol):
    """Finds, names, moves and removes the images that were built."""

    name: str

    def find(self, recipe: Recipe) -> str | None:
        """The verified image with this recipe's key, if the engine has it."""

    def give_name(self, recipe: Recipe) -> None:
        """Point the cell's name at the image with the recipe's key."""

    def pull(self, recipe: Recipe, log: BuildLog) -> str | None:
        """Fetch the recipe's image if only a registry has it, and return `repository@digest`."""

    def check_push(self, repository: str) -> None:
        """Raise before any build if its image could not be pushed there."""

    def push(self, recipe: Recipe, log: BuildLog) -> str:
        """Publish the recipe's image, and return `repository@digest`."""

    def storage(self) -> Path | None:
        """A folder on the disk that images fill; None if that is on another machine."""

    def remove(self, image: str) -> None:
        """Remove an image that hvd-ci made, if it is still there."""

    def by_products(self) -> Sequence[Stored]:
        """What hvd-ci's builds left in the engine that is in no image, for the cache's limit."""

    def tidy(self, everything: bool) -> None:
        """Remove by-products of builds; with `everything`, also the engine's download caches."""


class Engine(CommandRunner, ImageBuilder, ImageKeeper, Protocol):
    """For callers that need more than one of the three."""

    def can_mount(self) -> bool:
        """Whether a launch can be shown one folder in the place of another."""


@runtime_checkable
class ContainerEngine(Engine, Protocol):
    """An engine whose images are OCI images, and whose launches can be hosts of their own."""

    def network(self, hosts: Sequence[str], internal: bool) -> AbstractContextManager[Network]:
        """It lasts for the block, or until the next run if this one is killed.

        An internal one has no way out.
        """

    def derive(
        self, context: Path, arguments: Mapping[str, str], log: BuildLog
    ) -> AbstractContextManager[str]:
        """Build the folder's Dockerfile, which can start from any image that the engine has.

        It gets the network, proxies and secrets of a cell's build. The image is removed after the
        block, or by the next run if this one is killed, unless `tag` has given it a name.
        """

    def tag(self, image: str, reference: str) -> None:
        """Give an image the name `repository:tag`."""

    def configuration(self, image: str) -> Mapping[str, Any] | None:
        """Its `Env`, `Labels`, `User` and the rest of OCI's `config`; None if it is not here."""

    def base_layers_of(self, image: str, base: str | None) -> Sequence[str]:
        """The digests of its layers that are the base's, whose name alone is in a key."""

    def push_reference(self, reference: str, log: BuildLog) -> str:
        """Push `repository:tag`, and return `repository@digest`."""

    def save(self, image: str, archive: Path) -> None:
        """Write it as `docker save` does."""
