"""The Podman engine."""

from collections.abc import Iterable

from hvd_ci.engines.protocol import Engine
from hvd_ci.engines.registration import DoctorCheck, Registration
from hvd_ci.support import settings


def _connect() -> Engine:
    from hvd_ci.engines.podman.engine import PodmanEngine

    return PodmanEngine()


def _doctor_checks(asked_for: bool) -> Iterable[DoctorCheck]:
    from hvd_ci.engines.podman.engine import doctor_checks

    return doctor_checks()


# Many machines have a Podman that nobody set up, and their cells are on the host engine.
ENGINE = Registration(
    "podman", _connect, _doctor_checks, settings.base_image, order=20, automatic=False
)
