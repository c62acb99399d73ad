"""The Docker engine."""

from collections.abc import Iterable

from hvd_ci.engines.protocol import Engine
from hvd_ci.engines.registration import Registration
from hvd_ci.support import settings
from hvd_ci.support.readiness import Readiness


def _connect() -> Engine:
    from hvd_ci.engines.docker.engine import DockerEngine

    return DockerEngine()


def _examine(asked_for: bool) -> Iterable[Readiness]:
    from hvd_ci.engines.docker.doctor import examine

    return examine(asked_for)


ENGINE = Registration("docker", _connect, _examine, settings.base_image, order=10)
