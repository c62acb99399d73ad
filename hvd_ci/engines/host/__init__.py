"""The engine for machines with no containers: each image is a folder in the cache."""

import sys
from collections.abc import Iterable

from hvd_ci.engines.protocol import Engine
from hvd_ci.engines.registration import DoctorCheck, Registration


def _connect() -> Engine:
    from hvd_ci.engines.host.engine import HostEngine

    return HostEngine()


def _doctor_checks(asked_for: bool) -> Iterable[DoctorCheck]:
    from hvd_ci.engines.host.doctor import isolation

    return [isolation()] if sys.platform == "linux" else []


# It always connects, so it comes last.
ENGINE = Registration(
    "host", _connect, _doctor_checks, lambda: sys.executable, order=100, isolates_network=False
)
