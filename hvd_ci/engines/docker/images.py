"""Docker's images, through the SDK and with the user's Docker credentials."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, NotFound

from hvd_ci.engines.docker.errors import engine_errors
from hvd_ci.engines.log import BuildLog
from hvd_ci.engines.oci.backend import Image
from hvd_ci.engines.oci.transfer import TransferFailed

_SYSTEM_CONTAINERD = "/run/containerd/containerd.sock"
_CONTAINERD_SETTINGS = Path("/etc/containerd/config.toml")


def has_containerd_store(info: Mapping[str, Any]) -> bool:
    return "io.containerd.snapshotter" in str(info.get("DriverStatus"))


def storage_of(info: Mapping[str, Any]) -> Path:
    """Return where layers are kept. Docker does not name the folder of the system's containerd."""
    address = (info.get("Containerd") or {}).get("Address", "")
    if not (has_containerd_store(info) and address.removeprefix("/var") == _SYSTEM_CONTAINERD):
        return Path(info["DockerRootDir"])
    with suppress(OSError):
        # Python 3.10 has no tomllib. Plugins have a `root` too, in their own tables.
        top = re.split(r"(?m)^\s*\[", _CONTAINERD_SETTINGS.read_text("utf-8", "replace"))[0]
        if root := re.search(r"""(?m)^\s*root\s*=\s*["'](.+?)["']""", top):
            return Path(root[1])
    return Path("/var/lib/containerd")


def _follow(start: Callable[[], Iterable[dict[str, Any]]], log: BuildLog | None) -> str:
    """Read a push or pull to its end, and return any digest in it.

    The SDK leaves errors inside the stream: https://github.com/docker/docker-py/issues/2226
    """
    digest, error = "", ""
    with engine_errors():
        try:
            for event in start():
                error = (event.get("errorDetail") or {}).get("message") or event.get("error", error)
                status = event.get("status", "")
                if "digest: sha256:" in status.lower():
                    digest = next(word for word in status.split() if word.startswith("sha256:"))
                if log:
                    log.cancellation.check()
                    if not event.get("progressDetail"):
                        log.write(f"{event.get('id', '')} {status or error}\n")
        except APIError as refusal:
            error = str(refusal.explanation or refusal)
    if error:
        raise TransferFailed(error)
    return digest


class DockerImages:
    def __init__(self, client: docker.DockerClient) -> None:
        self._client, self._api = client, client.api

    def inspect(self, reference: str) -> Image | None:
        with engine_errors():
            try:
                image = self._client.images.get(reference).attrs
            except NotFound:
                return None
        layers = image["RootFS"].get("Layers") or []
        return Image(image["Id"], layers, image["Config"] or {})

    def names_in(self, repository: str) -> list[str]:
        with engine_errors():
            names = [name for it in self._api.images(repository) for name in it["RepoTags"] or ()]
        return [name for name in names if name.rpartition(":")[0] == repository]

    def tag(self, image: str, reference: str) -> None:
        repository, _, tag = reference.rpartition(":")
        with engine_errors():
            self._api.tag(image, repository, tag)

    def untag(self, reference: str) -> None:
        with engine_errors():
            self._api.remove_image(reference)

    def from_tar(self, archive: bytes, reference: str) -> None:
        with engine_errors():
            self._api.import_image_from_data(archive, *reference.rsplit(":", 1))

    def save(self, image: str, archive: Path) -> None:
        with engine_errors(), archive.open("wb") as file:
            file.writelines(self._api.get_image(image))

    def push(self, reference: str, log: BuildLog) -> str:
        repository, _, tag = reference.rpartition(":")
        return _follow(lambda: self._api.push(repository, tag, stream=True, decode=True), log)

    def pull(self, reference: str, log: BuildLog | None) -> str:
        return _follow(lambda: self._api.pull(reference, stream=True, decode=True), log)

    def storage(self) -> Path:
        with engine_errors():
            return storage_of(self._api.info())
