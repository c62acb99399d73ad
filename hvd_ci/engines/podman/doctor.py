"""The checks of `hvd-ci doctor` for Podman."""

from collections.abc import Iterator

from hvd_ci.engines.oci.doctor import base_image
from hvd_ci.engines.podman.engine import PodmanEngine
from hvd_ci.support.doctor_check import DoctorCheck
from hvd_ci.support.errors import Unavailable

_GET_PODMAN = (
    "`podman info` has to work. For a private Podman on Debian or Ubuntu run, in a clone of "
    'hvd-ci: eval "$(scripts/start-podman)", as root.'
)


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
