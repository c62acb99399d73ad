"""The interfaces of an engine.

An image is named by a reference: a Docker image, or on the host an interpreter's path.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

from hvd_ci.support.errors import BadInput, Unavailable

if TYPE_CHECKING:
    from hvd_ci.engines.log import BuildLog
    from hvd_ci.recipe.recipe import Extension, Recipe
    from hvd_ci.support.cache_use import CacheEntry


@dataclass(frozen=True)
class Mount:
    """A file or folder that a launch sees at another path. Both are resolved."""

    source: Path
    target: Path
    # A writable one needs an engine that `can_mount`, and a target that is there.
    writable: bool = False


class CannotMount(BadInput):
    """Something stands at a mount's target, or nothing can."""


class HostsLost(Unavailable):
    """A launch's machines were taken away, through no fault of its command."""


@dataclass(frozen=True)
class Network:
    """A private network of the engine, on which each host finds the others by name."""

    id: str
    # By the host's name.
    addresses: Mapping[str, str]


@dataclass(frozen=True)
class Host:
    """One of the machines of a launch that has several."""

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
    # How many it will keep busy, on all its hosts together. This is no limit.
    cores: int = 1
    shm_bytes: int = 2**30
    network: Literal["none", "bridge", "host"] = "none"
    # A container runs as the calling user, unless this is set.
    root: bool = False
    # In order. What stands at their targets is covered. Nothing is left there afterwards.
    mounts: tuple[Mount, ...] = ()
    # The command compiles, so it must not find the host's CUDA toolkits, which a container lacks.
    compiles: bool = False
    # The writable folder through which it reports. An executor may show it at another path.
    exchange: Path | None = None
    # Launches with the same value share the folder in which they set up. On other machines each
    # locks its exchange first, and the executor holds that lock until it is that launch's turn.
    setup_queue: Hashable = None
    # The rest is for a `ContainerEngine` alone. A host's network takes the place of `network`.
    host: Host | None = None
    # Run as a cluster would: under this user id, which has no name and no group of the image's,
    # with a read-only root and an empty /tmp.
    arbitrary_uid: int | None = None


@dataclass(frozen=True)
class StoredExtension:
    """A compiled extension, as the store holds it."""

    files: Path
    # A hash of the files as they are now.
    digest: str

    @property
    def account(self) -> dict[str, Any]:
        """The report that the compile wrote."""
        return dict(json.loads((self.files / "account.json").read_text()))


def compiled_for(extensions: Mapping[str, StoredExtension]) -> list[str]:
    """List the CPU features that these need: none, unless one has -march=native."""
    return sorted({name for entry in extensions.values() for name in entry.account.get("cpu", ())})


class Process(Protocol):
    """A command that has been started."""

    def wait(self, timeout: float | None = None) -> int | None:
        """Return the exit code (128 + N after signal N), or None if it outlasts `timeout`.

        Raise `HostsLost` if that is how it ended, also once it is closed.
        """

    def close(self) -> None:
        """Kill it and its children, and remove its container. Safe to repeat, from any thread."""


class ProcessWithCleanup:
    """A process, with the folders and locks that it holds until it is closed."""

    def __init__(self, process: Process, held: ExitStack) -> None:
        self._process = process
        self._held = held
        self._closing = threading.Lock()

    def wait(self, timeout: float | None = None) -> int | None:
        return self._process.wait(timeout)

    def close(self) -> None:
        with self._closing, self._held:
            self._process.close()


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
        """Make the builds in this block ignore and replace stored layers, objects and downloads."""

    def replacing(self, recipe: Recipe, log: BuildLog) -> AbstractContextManager[None]:
        """Keep the recipe's image during a rebuild in this block, in case that fails."""

    def inspect_python(self, base: str | None) -> str:
        """Run guest/inspect_python.py with the `python3` of this base, and return its output."""

    def base_layers(self, recipe: Recipe) -> Sequence[str]:
        """Return the digests that tell one version of the recipe's base image from another."""

    def prepare(self, recipe: Recipe, to_compile: Collection[str], log: BuildLog) -> None:
        """Run ahead, if that helps, the steps that `assemble` and these compiles will need."""

    def compile(
        self,
        recipe: Recipe,
        extension: Extension,
        jobs: int,
        out: Path,
        log: BuildLog,
        earlier: Mapping[str, StoredExtension],
    ) -> None:
        """Compile one extension into the folder `out`, with the `earlier` ones installed."""

    def assemble(
        self, recipe: Recipe, extensions: Mapping[str, StoredExtension], log: BuildLog
    ) -> str:
        """Build and verify the image from stored extensions, and only then give it its names."""

    def discard(self, recipe: Recipe) -> None:
        """Drop what an unfinished build left, and the cell's name if it is on an older image."""


class ImageKeeper(Protocol):
    """Finds, names, moves and removes the images that were built."""

    name: str

    def find(self, recipe: Recipe) -> str | None:
        """Return the verified image with this recipe's key, if the engine has it."""

    def tag_cell(self, recipe: Recipe) -> None:
        """Point the cell's name at the image with the recipe's key."""

    def pull(self, recipe: Recipe, log: BuildLog) -> str | None:
        """Fetch the recipe's image if only a registry has it, and return `repository@digest`."""

    def check_push(self, repository: str) -> None:
        """Raise before any build if its image could not be pushed there."""

    def push(self, recipe: Recipe, log: BuildLog) -> str:
        """Publish the recipe's image, and return `repository@digest`."""

    def storage(self) -> Path | None:
        """Return a folder on the disk that images fill, or None if that is on another machine."""

    def remove(self, image: str) -> None:
        """Remove an image that hvd-ci made, if it is still there."""

    def build_cache(self) -> Sequence[CacheEntry]:
        """List what hvd-ci's builds left in the engine outside images, for the size limit."""

    def prune(self, everything: bool) -> None:
        """Remove what builds left over; with `everything`, also the engine's download caches."""


class Engine(CommandRunner, ImageBuilder, ImageKeeper, Protocol):
    """A command runner, image builder and image keeper in one."""

    def can_mount(self) -> bool:
        """Return whether a launch can be shown one folder in the place of another."""


@runtime_checkable
class ContainerEngine(Engine, Protocol):
    """An engine whose images are OCI images, and whose launches can be hosts of their own."""

    def network(self, hosts: Sequence[str], internal: bool) -> AbstractContextManager[Network]:
        """Make a network that lasts for the block, or until the next run if this one is killed.

        An internal one has no way out.
        """

    def build_dockerfile(
        self, context: Path, arguments: Mapping[str, str], log: BuildLog
    ) -> AbstractContextManager[str]:
        """Build the folder's Dockerfile, which can start from any image that the engine has.

        It gets the network, proxies and secrets of a cell's build. The image is removed after the
        block, or by the next run if this one is killed, unless `tag` has given it a name.
        """

    def tag(self, image: str, reference: str) -> None:
        """Give an image the name `repository:tag`."""

    def image_config(self, image: str) -> Mapping[str, Any] | None:
        """Return OCI's `config` (`Env`, `Labels`, `User`...), or None if there is no such image."""

    def base_layers_of(self, image: str, base: str | None) -> Sequence[str]:
        """Return the digests of those layers of an image that are its base's."""

    def push_reference(self, reference: str, log: BuildLog) -> str:
        """Push `repository:tag`, and return `repository@digest`."""

    def save(self, image: str, archive: Path) -> None:
        """Write an image to an archive, as `docker save` does."""
