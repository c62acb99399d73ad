"""The Docker engine: the SDK runs containers and moves images, and the CLI drives BuildKit."""

import os
import subprocess
from contextlib import suppress

import docker

from hvd_ci.engines.docker.buildkit import BuildKit
from hvd_ci.engines.docker.containers import DockerContainers
from hvd_ci.engines.docker.errors import engine_errors
from hvd_ci.engines.docker.images import DockerImages
from hvd_ci.engines.oci.engine import OciEngine
from hvd_ci.support.errors import Unavailable

ANSWER_SECONDS, TRANSFER_SECONDS = 15, 900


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
