"""The interfaces that Docker and Podman give to `OciEngine`. A refusal raises `Unavailable`."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from hvd_ci.engines.log import BuildLog
from hvd_ci.engines.oci.builds import Build
from hvd_ci.engines.oci.containers import ContainerSpec
from hvd_ci.engines.protocol import Process
from hvd_ci.support.cache_use import CacheEntry


@dataclass(frozen=True)
class Image:
    """What `inspect` says of an image."""

    id: str
    layers: Sequence[str]
    config: Mapping[str, Any]

    @property
    def labels(self) -> Mapping[str, str]:
        return self.config.get("Labels") or {}


class Containers(Protocol):
    """Containers and networks. Each carries `OWNER_LABEL`."""

    @property
    def rootless(self) -> bool: ...

    def create(self, image: str, spec: ContainerSpec, terminal: bool | None = None) -> str:
        """Create a container. Unless `terminal` is None, it reads its standard input."""

    def follow(self, container: str, log: Path) -> Process:
        """Start a container, and append its output to the log."""

    def remove(self, container: str) -> None: ...

    def owners(self) -> Mapping[str, str]:
        """Return the owner of each container."""

    def create_network(self, name: str, subnet: str, internal: bool) -> bool:
        """Create a network, or return False if the subnet is taken."""

    def remove_network(self, name: str) -> None: ...

    def network_owners(self) -> Mapping[str, str]: ...


class Images(Protocol):
    """The engine's images."""

    def inspect(self, reference: str) -> Image | None: ...

    def names_in(self, repository: str) -> list[str]: ...

    def tag(self, image: str, reference: str) -> None: ...

    def untag(self, reference: str) -> None:
        """Remove a name. An image goes with its last name."""

    def from_tar(self, archive: bytes, reference: str) -> None:
        """Make an image of one layer."""

    def save(self, image: str, archive: Path) -> None: ...

    def push(self, reference: str, log: BuildLog) -> str:
        """Push an image and return its digest, or raise `TransferFailed`."""

    def pull(self, reference: str, log: BuildLog | None) -> str:
        """Pull an image, or raise `TransferFailed`."""

    def storage(self) -> Path: ...


class BuildTool(Protocol):
    """BuildKit or Buildah."""

    # Whether builds side by side wait for a step that they share, and do not each run it.
    shares_steps: bool

    def require(self) -> None: ...

    def no_cache(self) -> AbstractContextManager[None]: ...

    def build(self, build: Build, log: BuildLog) -> None: ...

    def build_cache(self) -> Sequence[CacheEntry]: ...

    def prune(self, everything: bool) -> None: ...
