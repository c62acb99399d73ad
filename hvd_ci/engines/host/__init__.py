"""The engine for machines with no containers: each image is a folder in the cache."""

import sys
from collections.abc import Iterable

from hvd_ci.engines.protocol import Engine
from hvd_ci.engines.registration import Registration
from hvd_ci.support.readiness import Readiness


def _connect() -> Engine:
    from hvd_ci.engines.host.engine import HostEngine

    return HostEngine()


def _examine(asked_for: bool) -> Iterable[Readiness]:
    from hvd_ci.engines.host.doctor import isolation

    return [isolation()] if sys.platform == "linux" else []


# It always connects, so it comes last.
ENGINE = Registration(
    "host", _connect, _examine, lambda: sys.executable, order=100, isolates_network=False
)
