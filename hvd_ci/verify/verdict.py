"""The result of verifying an image."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from hvd_ci.support.errors import ExitCode
from hvd_ci.support.text import plural


@dataclass(frozen=True)
class Check:
    check: str
    ok: bool
    detail: str
    # These three are set only where the check failed.
    cause: str | None = None
    remedy: str | None = None
    # The last lines that a failed launch printed.
    output: str | None = None
    # What a user should know of a check that holds.
    warning: str | None = None


@dataclass(frozen=True)
class CondaPackage:
    name: str
    version: str
    build: str | None = None
    sha256: str | None = None


@dataclass(frozen=True)
class SystemPackage:
    name: str
    version: str
    architecture: str
    # As in os-release: debian and 12. A testing release has no number.
    vendor: str
    release: str | None = None


@dataclass(frozen=True)
class Inventory:
    """What the probe found installed."""

    # Distribution to versions; a broken upgrade leaves two.
    pypi: Mapping[str, list[str]] = field(default_factory=dict)
    conda: tuple[CondaPackage, ...] = ()
    patches: tuple[str, ...] = ()
    system: tuple[SystemPackage, ...] = ()


@dataclass(frozen=True)
class Verdict:
    name: str
    checks: tuple[Check, ...]
    # None where there was nothing to look into, as after a failed build.
    inventory: Inventory | None = None
    allow_failure: bool = False
    # What to exit with if it does not hold: a build may have met a lack in the machine.
    exit_code: ExitCode = ExitCode.FAILED

    @property
    def ok(self) -> bool:
        return bool(self.checks) and all(check.ok for check in self.checks)

    def to_json(self) -> dict[str, Any]:
        checks = [
            {key: value for key, value in asdict(check).items() if value is not None}
            for check in self.checks
        ]
        return {"name": self.name, "ok": self.ok, "checks": checks}

    def to_text(self) -> str:
        failed = [check for check in self.checks if not check.ok]
        count = f"{len(failed)} of {len(self.checks)} checks failed"
        count += ", which the cell allows" if self.allow_failure else ""
        count = count if failed else f"all {len(self.checks)} checks hold"
        warnings = sum(bool(check.warning) for check in self.checks)
        count += f", with {plural(warnings, 'warning')}" if warnings else ""
        lines = [f"{self.name}: {count}"]
        for check in self.checks:
            cause = f" [{check.cause}]" if check.cause else ""
            word = "warn" if check.warning else "ok" if check.ok else "FAILED"
            lines.append(f"  {word:6} {check.check}{cause}: {check.warning or check.detail}")
        # One fault fails several checks, which share its output and remedy.
        for output in dict.fromkeys(check.output for check in failed if check.output):
            lines += ["", *(f"  | {line}" for line in output.splitlines())]
        for remedy in dict.fromkeys(check.remedy for check in failed if check.remedy):
            lines += ["", *(f"  Remedy: {line}" for line in remedy.splitlines())]
        return "\n".join(lines)
