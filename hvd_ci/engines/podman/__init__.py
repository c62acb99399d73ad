"""The Podman engine."""

from collections.abc import Iterable

from hvd_ci.engines.protocol import Engine
from hvd_ci.engines.registration import Registration
from hvd_ci.support import settings
from hvd_ci.support.readiness import Readiness


def _connect() -> Engine:
    from hvd_ci.engines.podman.engine import PodmanEngine

    return PodmanEngine()


def _examine(asked_for: bool) -> Iterable[Readiness]:
    from hvd_ci.engines.podman.doctor import examine

    return examine()


# Many machines have a Podman that nobody set up, and their cells are on the host engine.
ENGINE = Registration("podman", _connect, _examine, settings.base_image, order=20, automatic=False)
