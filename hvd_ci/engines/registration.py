"""Find the engines: the modules of `hvd_ci.engines` that set `ENGINE = Registration(...)`.

All of them are imported to learn their names, so each loads its libraries only when it is used.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from hvd_ci import engines
from hvd_ci.engines.protocol import Engine


@dataclass(frozen=True)
class DoctorCheck:
    """One line of `hvd-ci doctor`."""

    check: str
    # "missing" stops every build; "limited" stops only some uses.
    status: Literal["ok", "limited", "missing"]
    detail: str
    remedy: str = ""


@dataclass(frozen=True)
class Registration:
    """What hvd-ci knows of an engine before it connects to it."""

    name: str
    # Raises `Unavailable` where the engine cannot be used.
    connect: Callable[[], Engine]
    # What `doctor` says of it, given whether the user asked for this very engine.
    doctor_checks: Callable[[bool], Iterable[DoctorCheck]]
    # An image with `sh` that needs no build. The tests that all engines share run in it.
    plain_image: Callable[[], str]
    # `auto` takes the first in this order that connects.
    order: int = 50
    # Whether a launch with `network="none"` really has none.
    isolates_network: bool = True
    # Whether `auto` tries it at all.
    automatic: bool = True


def registered() -> dict[str, Registration]:
    """Return the engines by name, in the order that `auto` tries them."""
    modules = pkgutil.iter_modules(engines.__path__, f"{engines.__name__}.")
    declared = (getattr(importlib.import_module(each.name), "ENGINE", None) for each in modules)
    return {each.name: each for each in sorted(filter(None, declared), key=lambda it: it.order)}


def candidates(name: str) -> list[Registration]:
    """List the engines that a value of `--engine` allows."""
    if name == "auto":
        return [each for each in registered().values() if each.automatic]
    return [registered()[name]]
