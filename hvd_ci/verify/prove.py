"""Run the probe in an image, and give each failed check its remedy."""

import json
import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hvd_ci.diagnosis.causes import CAUSES
from hvd_ci.diagnosis.findings import diagnose_launch
from hvd_ci.diagnosis.origin import Origin
from hvd_ci.diagnosis.remedies import FailureContext, remedy_for
from hvd_ci.engines.protocol import CommandRunner, Launch, Mount
from hvd_ci.support import processes
from hvd_ci.support.errors import Unavailable
from hvd_ci.support.files import GUEST
from hvd_ci.verify.verdict import Check, CondaPackage, Inventory, Verdict

# Two tries at --check-build. For each of three frameworks two launchers, a lone import, its CUDA
# libraries, and the other two after it, at once and then singly.
_MOST_LAUNCHES = 23
_SHOWN_LINES = 25


@dataclass(frozen=True)
class ProofOptions:
    # Empty means all that the cell asked for, or all that a foreign image has.
    frameworks: tuple[str, ...] = ()
    controllers: tuple[str, ...] = ()
    jobs: int | None = None
    # For each launch.
    timeout_seconds: float = 300
    # The command that starts the image's Python.
    python: tuple[str, ...] = ("python",)
    env: Mapping[str, str] = field(default_factory=dict)
    root: bool = False
    # Set for a cell of a matrix, whose remedies then name its lines.
    origin: Origin | None = None
    # As in a `Launch`.
    arbitrary_uid: int | None = None
    mounts: tuple[Mount, ...] = ()


def prove(engine: CommandRunner, image: str, name: str, options: ProofOptions) -> Verdict:
    """Prove an image against its own expectation and lock, or else against what it has."""
    with processes.scratch() as scratch:
        folder = open_folder(scratch / "o") if options.arbitrary_uid else scratch
        log = scratch / "probe.log"
        with closing(engine.start(image, _launch(folder, options), log)) as process:
            code = process.wait(options.timeout_seconds * _MOST_LAUNCHES + 60)
        try:
            checks = json.loads((folder / "checks.json").read_text())
            installed = json.loads((folder / "inventory.json").read_text())
        except (OSError, ValueError):
            how = "timed out" if code is None else f"exit code {code}"
            tail = _tail(log.read_text(errors="replace") if log.exists() else "")
            raise Unavailable(
                f"the probe gave no result in {name} ({how})\n{tail}".rstrip(),
                "It needs Python 3.7 or later on Linux; --python names the interpreter.",
            ) from None
        conda = tuple(CondaPackage(**package) for package in installed["conda"])
        inventory = Inventory(installed["pypi"], conda, tuple(installed["patches"]))
        explained = [check_from(check) for check in checks]
        if options.origin:
            explained = _in_matrix(explained, options.origin)
        return Verdict(name, tuple(explained), inventory)


def open_folder(path: Path) -> Path:
    """Make a folder that any user id can write to. Its private parent keeps other users out."""
    path.mkdir()
    path.chmod(0o777)
    return path


def _launch(folder: Path, options: ProofOptions) -> Launch:
    argv = [*options.python, "-B", str(GUEST / "run.py"), "probe"]
    argv += [f"--out={folder}/checks.json", f"--inventory={folder}/inventory.json"]
    argv += [f"--timeout={options.timeout_seconds}"]
    argv += [f"--framework={name}" for name in options.frameworks]
    argv += [f"--controller={name}" for name in options.controllers]
    argv += [f"--jobs={options.jobs}"] if options.jobs else []
    # A probe that is killed cannot tidy up, so we do, where its files are ours to remove.
    temporary = {} if options.root or options.arbitrary_uid else {"TMPDIR": str(folder)}
    env = {**temporary, **options.env}
    launch = Launch(tuple(argv), env=env, writable=(folder,), root=options.root)
    return replace(launch, arbitrary_uid=options.arbitrary_uid, mounts=options.mounts)


def check_from(check: Mapping[str, Any]) -> Check:
    """Read one of the probe's checks, and give a failed one its cause and remedy."""
    if check["ok"]:
        return Check(check["check"], True, check["detail"], warning=check.get("warning"))
    cause, detail, output = check["cause"], check["detail"], check.get("output", "")
    if "evidence" in check:
        cause, line = diagnose_launch(cause, check["evidence"], output)
        ending = re.match(r".*? failed \(exit code \S+\): ", detail)
        if line and ending and line not in detail:
            detail = ending[0] + line[:500]
    remedy = check.get("remedy") or CAUSES[cause].remedy
    return Check(check["check"], False, detail, cause, remedy, _tail(output) or None)


def _in_matrix(checks: list[Check], origin: Origin) -> list[Check]:
    """Give the failed checks remedies that name the matrix's lines."""
    details = {check.check: check.detail for check in checks}

    def remedy(check: Check) -> str | None:
        # A check that another one blocks has that one's remedy.
        blocked = re.fullmatch(r"not run, because (\S+) failed", check.detail)
        name = blocked[1] if blocked else check.check
        return remedy_for(FailureContext(check.cause, details.get(name, ""), check=name), origin)

    return [check if check.ok else replace(check, remedy=remedy(check)) for check in checks]


def _tail(text: str) -> str:
    return "\n".join(text.strip().splitlines()[-_SHOWN_LINES:])
