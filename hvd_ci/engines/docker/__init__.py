"""The Docker engine."""

from collections.abc import Iterable

from hvd_ci.engines.protocol import Engine
from hvd_ci.engines.registration import DoctorCheck, Registration
from hvd_ci.support import settings


def _connect() -> Engine:
    from hvd_ci.engines.docker.engine import DockerEngine

    return DockerEngine()


def _doctor_checks(asked_for: bool) -> Iterable[DoctorCheck]:
    from hvd_ci.engines.docker.engine import doctor_checks

    return doctor_checks(asked_for)


ENGINE = Registration("docker", _connect, _doctor_checks, settings.base_image, order=10)
