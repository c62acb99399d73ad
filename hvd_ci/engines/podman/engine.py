"""The Podman engine, all through its command: it needs no service."""

from pathlib import Path

from hvd_ci.engines.oci.doctor import is_older
from hvd_ci.engines.oci.engine import OciEngine
from hvd_ci.engines.podman.buildah import Buildah
from hvd_ci.engines.podman.cli import podman_json
from hvd_ci.engines.podman.containers import PodmanContainers
from hvd_ci.engines.podman.images import PodmanImages
from hvd_ci.support.errors import Unavailable

OLDEST_PODMAN = (4, 3)


class PodmanEngine(OciEngine):
    def __init__(self) -> None:
        info = podman_json("info")
        self.version: str = info["version"]["Version"]
        if is_older(self.version, OLDEST_PODMAN):
            raise Unavailable(f"Podman {self.version} is too old", "Upgrade to 4.3 or later.")
        if info["host"]["serviceIsRemote"]:
            raise Unavailable(
                "this Podman runs on another machine, from which a build cannot hand back files",
                "Run hvd-ci on that machine, or use --engine docker.",
            )
        self.driver: str = info["store"]["graphDriverName"]
        images = PodmanImages(Path(info["store"]["graphRoot"]))
        containers = PodmanContainers(images, info["host"]["security"]["rootless"])
        builder = Buildah(images)
        super().__init__("podman", containers, images, builder)
        builder.remove_abandoned()
