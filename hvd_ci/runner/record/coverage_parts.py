"""Keep what pytest-cov measured in each launch, until its suite's parts are merged."""

import json
import shutil
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from hvd_ci.guest.harness.protocol.job import CoverageFolder, Exchange
from hvd_ci.runner.plan.units import Unit
from hvd_ci.support.files import write_atomically


def gather(
    unit: Unit, folder: CoverageFolder, settings: Mapping[str, object], exchange: Exchange
) -> None:
    """Move a launch's data files into the results."""
    folder.parts.mkdir(parents=True, exist_ok=True)
    write_atomically(folder.settings, json.dumps(settings))
    for part in exchange.coverage_parts():
        if not part.name.endswith("-journal"):
            shutil.move(part, _new_part(unit, folder))


def restore(unit: Unit, folder: CoverageFolder, settings: bytes, parts: Sequence[bytes]) -> None:
    """Put back what the unit measured in an earlier run."""
    write_atomically(folder.settings, settings)
    for part in parts:
        write_atomically(_new_part(unit, folder), part)


def parts_of(unit: Unit, folder: CoverageFolder) -> list[Path]:
    return sorted(folder.parts.glob(f"{folder.data.name}.{unit.name}.*"))


def _new_part(unit: Unit, folder: CoverageFolder) -> Path:
    return folder.parts / f"{folder.data.name}.{unit.name}.{uuid.uuid4().hex}"
