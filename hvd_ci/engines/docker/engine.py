"""The Docker engine: the SDK runs containers and moves images, and the CLI drives BuildKit."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

import docker

from hvd_ci.engines.docker.buildkit import BuildKit, require
from hvd_ci.engines.docker.containers import DockerContainers
from hvd_ci.engines.docker.errors import engine_errors
from hvd_ci.engines.docker.images import DockerImages
from hvd_ci.engines.oci.doctor import base_image, is_older
from hvd_ci.engines.oci.engine import OciEngine
from hvd_ci.engines.registration import DoctorCheck
from hvd_ci.support.errors import Unavailable

ANSWER_SECONDS, TRANSFER_SECONDS = 15, 900
OLDEST_DOCKER = (20, 10)
_GET_DOCKER = (
    "Cells run on the host engine meanwhile. For images, use --engine podman, or install Docker "
    "20.10 or later, or on Debian or Ubuntu run, in a clone of hvd-ci: "
    'eval "$(sudo scripts/start-engine)".'
)


def _environment() -> dict[str, str]:
    """Return the SDK's environment, with DOCKER_HOST set where it would miss the context.

    The SDK finds no context unless Docker has a config.json, and then takes the default engine.
    """
    name = None if os.environ.get("DOCKER_HOST") else os.environ.get("DOCKER_CONTEXT")
    if not name or docker.ContextAPI.get_context(name):
        return dict(os.environ)
    argv = ["docker", "context", "inspect", "--format={{.Endpoints.docker.Host}}", "--", name]
    with suppress(OSError, subprocess.CalledProcessError):
        host = subprocess.run(argv, capture_output=True, text=True, check=True).stdout.strip()
        return {**os.environ, "DOCKER_HOST": host}
    raise Unavailable(f"Docker has no context {name}", "Correct DOCKER_CONTEXT, or unset it.")


class DockerEngine(OciEngine):
    def __init__(self) -> None:
        with engine_errors():
            self.client = client = docker.from_env(
                environment=_environment(), timeout=ANSWER_SECONDS, max_pool_size=64
            )
            client.api.timeout = TRANSFER_SECONDS
        super().__init__("docker", DockerContainers(client), DockerImages(client), BuildKit(client))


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
        require()
        yield DoctorCheck("buildkit", "ok", "the docker command can build")
    except Unavailable as error:
        yield DoctorCheck("buildkit", "missing", error.message, error.remedy)
    yield base_image(engine, "start-engine")
    if subprocess.run("docker compose version", shell=True, capture_output=True).returncode:
        remedy = "Install Docker's Compose plugin to use images/compose.yaml; hvd-ci needs none."
        yield DoctorCheck("compose", "limited", "not found", remedy)
    else:
        yield DoctorCheck("compose", "ok", "found")
