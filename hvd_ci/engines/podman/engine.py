"""The Podman engine, all through its command: it needs no service."""

from collections.abc import Iterator
from pathlib import Path

from hvd_ci.engines.oci.doctor import base_image, is_older
from hvd_ci.engines.oci.engine import OciEngine
from hvd_ci.engines.podman.buildah import Buildah
from hvd_ci.engines.podman.cli import podman_json
from hvd_ci.engines.podman.containers import PodmanContainers
from hvd_ci.engines.podman.images import PodmanImages
from hvd_ci.engines.registration import DoctorCheck
from hvd_ci.support.errors import Unavailable

OLDEST_PODMAN = (4, 3)
_GET_PODMAN = (
    "`podman info` has to work. For a private Podman on Debian or Ubuntu run, in a clone of "
    'hvd-ci: eval "$(scripts/start-podman)", as root.'
)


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


def doctor_checks() -> Iterator[DoctorCheck]:
    try:
        engine = PodmanEngine()
    except Unavailable as error:
        yield DoctorCheck("podman", "missing", error.message, error.remedy or _GET_PODMAN)
        return
    who = "rootless" if engine.containers.rootless else "as root"
    yield DoctorCheck("podman", "ok", f"{engine.version}, {who}")
    if engine.driver == "vfs":
        remedy = "A cell then needs many times its size. Set `driver` to overlay in storage.conf."
        yield DoctorCheck("storage", "limited", "vfs copies the whole image for each step", remedy)
    yield base_image(engine, "start-podman")
