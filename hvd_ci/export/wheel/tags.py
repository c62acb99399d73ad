"""The platform tag that a wheel's binaries bear out, as auditwheel judges it."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from auditwheel.architecture import Architecture
from auditwheel.error import NonPlatformWheelError
from auditwheel.libc import Libc
from auditwheel.wheel_abi import analyze_wheel_abi

from hvd_ci.lock.locker import this_platform


@dataclass(frozen=True)
class Audit:
    # None for a wheel with no binary, which keeps the tag that it has.
    platform: str | None = None
    # The libraries that neither pip nor every Linux has.
    external: tuple[str, ...] = ()
    # The tag that it would have without them.
    system: str = ""


def audit(wheel: Path, provided: Collection[str]) -> Audit:
    """Audit a wheel. `provided` are the libraries of the packages that it requires."""
    try:
        found = analyze_wheel_abi(
            Libc.GLIBC, Architecture(this_platform()), wheel, frozenset(provided),
            disable_isa_ext_check=False, allow_graft=False, args_ldpaths="",
        )  # fmt: skip
    except NonPlatformWheelError:
        return Audit()
    external = found.external_refs[found.policies.highest.name].libs
    return Audit(found.overall_policy.name, tuple(sorted(external)), found.sym_policy.name)
