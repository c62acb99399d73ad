"""Prove wheels in a new venv that pip has filled from their own requirements."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hvd_ci.engines.log import BuildLog
from hvd_ci.engines.protocol import CommandRunner, Launch, Process
from hvd_ci.export.wheel.needs import Needs
from hvd_ci.recipe.steps.expectation import expectation_for
from hvd_ci.spec import requirements
from hvd_ci.support.errors import Failed, Unavailable
from hvd_ci.support.files import GUEST
from hvd_ci.verify.prove import ProofOptions, prove
from hvd_ci.verify.verdict import Verdict


@dataclass(frozen=True)
class _Seeing:
    """An engine whose launches can also write to a folder."""

    engine: CommandRunner
    folder: Path

    def _widened(self, launch: Launch) -> Launch:
        return replace(launch, writable=(*launch.writable, self.folder))

    def start(self, image: str, launch: Launch, log: Path) -> Process:
        return self.engine.start(image, self._widened(launch), log)

    def interact(self, image: str, launch: Launch) -> int:
        return self.engine.interact(image, self._widened(launch))


def verify(
    engine: CommandRunner,
    image: str,
    wheels: Mapping[str, Path],
    needs: Needs,
    folder: Path,
    log: BuildLog,
) -> Verdict:
    """Verify the wheels in `folder`, which also gets the venv."""
    expected = expectation_for(needs.cell)
    compiled = expected.get("compiled", {})
    expected["compiled"] = {axis: name for axis, name in compiled.items() if name in wheels}
    job = {key: getattr(needs, key) for key in ("variables", "unset", "programs", "libraries")}
    job["wheels"] = {name: str(path) for name, path in wheels.items()}
    # The probe finds the last two beside the venv, as it does beside a cell's Python.
    for name, document in (("job", job), ("expected", expected), ("lock", None)):
        (folder / f"{name}.json").write_text(json.dumps(document))
    python = ("python", "-B", str(GUEST / "run.py"), "wheels.fresh", str(folder))
    try:
        verdict = prove(_Seeing(engine, folder), image, "a new venv", ProofOptions(python=python))
    except Unavailable as error:
        if (folder / "refused").exists():
            raise _refusal((folder / "pip.log").read_text(errors="replace"), needs) from error
        raise Unavailable(error.message) from error
    finally:
        if (folder / "pip.log").exists():
            log.write((folder / "pip.log").read_text(errors="replace"))
    log.write(verdict.to_text() + "\n")
    if not verdict.ok:
        failed = (f"{each.check}: {each.detail}" for each in verdict.checks if not each.ok)
        raise Failed(
            "\n".join(["the wheels do not work in a new venv", *failed]),
            "The venv has only what the wheels require. Declare what a package lacks in its own "
            "metadata, or name it under its `compile.after`.",
        )
    return verdict


def _refusal(output: str, needs: Needs) -> Failed:
    errors = re.findall(
        r"(?m)^(?:ERROR: (?!Resolution)|    )(.*(?:depends on|requirement|wheel).*)", output
    )
    overrides = requirements.overrides(needs.cell, with_files=True)
    return Failed(
        "\n".join(["pip cannot install the wheels at the lock's versions", *errors[:6]]),
        f"The cell overrides what packages declare ({', '.join(overrides)}), and pip cannot. "
        "Export a cell that needs no override, or use --format image."
        if overrides
        else "The installed packages do not meet each other's requirements; --format image "
        "hands over the cell as it is.",
    )
