"""What a build was asked to do, and what came of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from hvd_ci.matrix.model import Cell
from hvd_ci.support.errors import ExitCode, HvdCiError


@dataclass(frozen=True)
class BuildOptions:
    # Refuse to lock or render; a nightly cell keeps the lock that it has.
    locked: bool = False
    # Cores to use; None is all of them.
    jobs: int | None = None
    push: bool = False
    # Use nothing stored, and replace it.
    rebuild: bool = False


@dataclass(frozen=True)
class BuildResult:
    cell: Cell
    # A pulled image is "cached".
    status: Literal["built", "cached", "failed"]
    image: str | None = None
    compiled: tuple[str, ...] = ()
    compiler_calls: int = 0
    seconds: float = 0
    key: str | None = None
    # `repository@sha256:...`, once pushed or pulled.
    digest: str | None = None
    # Distribution to version, from the lock.
    packages: Mapping[str, str] = field(default_factory=dict)
    lock: Path | None = None
    log: Path | None = None
    # Where a failed build stopped, and why.
    failed_at: (
        Literal["rules", "lock", "machine", "install", "compile", "verify", "push"] | None
    ) = None
    error: HvdCiError | None = None
    cause: str | None = None


def exit_code(results: Iterable[BuildResult]) -> ExitCode:
    """Choose the code. A cell's own failure outweighs the machine's; `allow-failure` has no say."""
    errors = (result.error for result in results if not result.cell.allow_failure)
    return min((error.exit_code for error in errors if error), default=ExitCode.OK)
