"""The checks of `hvd-ci doctor` for Docker."""

import subprocess
import sys
from collections.abc import Iterator
from typing import Literal

from hvd_ci.engines.docker import buildkit
from hvd_ci.engines.docker.engine import DockerEngine
from hvd_ci.engines.oci.doctor import base_image, is_older
from hvd_ci.support.doctor_check import DoctorCheck
from hvd_ci.support.errors import Unavailable

OLDEST_DOCKER = (20, 10)
_GET_DOCKER = (
    "Cells run on the host engine meanwhile. For images, use --engine podman, or install Docker "
    "20.10 or later, or on Debian or Ubuntu run, in a clone of hvd-ci: "
    'eval "$(sudo scripts/start-engine)".'
)


def doctor_checks(asked_for: bool) -> Iterator[DoctorCheck]:
    required = asked_for or sys.platform != "linux"  # Only Linux has the host engine instead.
    lacking: Literal["limited", "missing"] = "missing" if required else "limited"
    try:
        engine = DockerEngine()
    except Unavailable as error:
        yield DoctorCheck("docker", lacking, error.message, _GET_DOCKER)
        return
    version = engine.client.version()["Version"]
    if is_older(version, OLDEST_DOCKER):
        yield DoctorCheck("docker", "missing", f"engine {version}", "Upgrade to 20.10 or later.")
    else:
        yield DoctorCheck("docker", "ok", f"engine {version}")
    try:
        buildkit.require()
        yield DoctorCheck("buildkit", "ok", "the docker command can build")
    except Unavailable as error:
        yield DoctorCheck("buildkit", "missing", error.message, error.remedy)
    yield base_image(engine, "start-engine")
    if subprocess.run("docker compose version", shell=True, capture_output=True).returncode:
        remedy = "Install Docker's Compose plugin to use images/compose.yaml; hvd-ci needs none."
        yield DoctorCheck("compose", "limited", "not found", remedy)
    else:
        yield DoctorCheck("compose", "ok", "found")
