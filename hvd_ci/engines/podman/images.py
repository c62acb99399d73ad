"""Podman's images, under the names that they would have in Docker."""

import os
import re
from pathlib import Path

from docker.auth import INDEX_NAME

from hvd_ci.engines.log import BuildLog, StepFailed
from hvd_ci.engines.oci.backend import Image
from hvd_ci.engines.oci.containers import no_such_image
from hvd_ci.engines.oci.transfer import TransferFailed
from hvd_ci.engines.podman.cli import PodmanFailed, podman, podman_json, reason_in
from hvd_ci.registry.client import has_registry
from hvd_ci.support import processes, web

_ID = re.compile(r"(sha256:)?[0-9a-f]{12,64}")


def local_name(reference: str) -> str:
    """Return the full name under which Podman keeps an image that was built here."""
    return reference if has_registry(reference) else f"localhost/{reference}"


def remote_name(reference: str) -> str:
    """Return the full name that Docker would pull. Podman would search or ask."""
    if has_registry(reference):
        return reference
    return f"{INDEX_NAME}/{'' if '/' in reference else 'library/'}{reference}"


def _transport(reference: str) -> list[str]:
    """Return the options for a registry. Like Docker, expect no TLS from one on this machine."""
    return ["--tls-verify=false"] if web.is_loopback(f"//{reference}") else []


def _transfer(arguments: list[str], log: BuildLog | None) -> None:
    lines: list[str] = []
    try:
        if log:
            log.run(["podman", *arguments], os.environ, Path("/"), lines.append)
        else:
            podman(*arguments)
    except StepFailed as error:
        raise TransferFailed(reason_in("".join(lines))) from error
    except PodmanFailed as error:
        raise TransferFailed(error.reason) from error


class PodmanImages:
    def __init__(self, root: Path) -> None:
        self._root = root

    def storage(self) -> Path:
        return self._root

    def exact(self, reference: str) -> str | None:
        """Return an image's full name, if it is here. To Podman, a short name fits any ending."""
        names = [local_name(reference), remote_name(reference)]
        for name in dict.fromkeys([reference] if _ID.fullmatch(reference) else names):
            try:
                podman("image", "exists", name)
            except PodmanFailed as error:
                if error.code != 1:
                    raise
            else:
                return name
        return None

    def required(self, reference: str) -> str:
        if not (name := self.exact(reference)):
            raise no_such_image(reference)
        return name

    def id_of(self, name: str) -> str:
        return podman("image", "inspect", "--format={{.Id}}", name).strip()

    def inspect(self, reference: str) -> Image | None:
        if not (name := self.exact(reference)):
            return None
        (image,) = podman_json("image", "inspect", name)
        layers = image["RootFS"].get("Layers") or []
        return Image(image["Id"], layers, image["Config"] or {})

    def names_in(self, repository: str) -> list[str]:
        full = local_name(repository)
        images = podman_json("images", f"--filter=reference={full}")
        names = {name for each in images for name in each.get("Names") or ()}
        return sorted(name for name in names if name.rpartition(":")[0] == full)

    def tag(self, image: str, reference: str) -> None:
        podman("tag", self.required(image), local_name(reference))

    def untag(self, reference: str) -> None:
        pulled = self.id_of(reference) if has_registry(reference) else None
        # The steps under it stay for the next build, until `prune`.
        podman("rmi", "--no-prune", local_name(reference))
        # A pull by digest leaves that as a name, which Docker would drop with the last tag.
        images = podman_json("images", f"--filter=id={pulled}") if pulled else ()
        names = {name for each in images for name in each.get("Names") or ()}
        if names and all("@" in name for name in names):
            podman("rmi", "--no-prune", *names)

    def from_tar(self, archive: bytes, reference: str) -> None:
        podman("import", "--quiet", "-", local_name(reference), stdin=archive)

    def save(self, image: str, archive: Path) -> None:
        # Podman cuts a path at a colon, and with no --output hides why a write failed.
        options = ("--quiet", "--format=docker-archive", "--output=/dev/fd/1")
        with archive.open("wb") as file:
            podman("save", *options, self.required(image), stdout=file)

    def push(self, reference: str, log: BuildLog) -> str:
        with processes.scratch() as scratch:
            digest, name = scratch / "digest", remote_name(reference)
            options = [*_transport(name), f"--digestfile={digest}"]
            _transfer(["push", *options, self.required(reference), f"docker://{name}"], log)
            return digest.read_text().strip()

    def pull(self, reference: str, log: BuildLog | None) -> str:
        name = remote_name(reference)
        _transfer(["pull", *_transport(name), name], log)
        return name
