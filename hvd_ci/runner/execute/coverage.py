"""Gather what pytest-cov measured in each launch, and merge it once for a suite in a cell."""

import json
import shutil
import threading
import uuid
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from hvd_ci.engines.protocol import CommandRunner
from hvd_ci.guest.harness.protocol.job import CoverageFolder, Exchange
from hvd_ci.matrix.model import Matrix, Suite
from hvd_ci.results import records
from hvd_ci.results.records import CoverageRecord
from hvd_ci.runner.execute.commands import HARNESS, launch_for
from hvd_ci.runner.execute.suite_resources import Supplies
from hvd_ci.runner.launch.secret_env import mask_for, start_masked
from hvd_ci.runner.launch.watch import Ending, tail, wait_for
from hvd_ci.runner.plan.options import RunOptions
from hvd_ci.runner.plan.units import Unit
from hvd_ci.support.files import write_atomically


def folder_for(cell_folder: Path, suite: Suite) -> CoverageFolder:
    return CoverageFolder(cell_folder / f"{records.COVERAGE_PREFIX}{suite.name}")


def gather(unit: Unit, exchange: Exchange, ending: Ending, folder: CoverageFolder) -> None:
    settings = next((rank.coverage for rank in ending.ranks if rank.coverage), None)
    if settings:
        folder.parts.mkdir(parents=True, exist_ok=True)
        write_atomically(folder.settings, json.dumps(settings))
        for part in exchange.coverage_parts():
            if not part.name.endswith("-journal"):
                shutil.move(part, _new_part(unit, folder))


def parts_of(unit: Unit, folder: CoverageFolder) -> list[Path]:
    return sorted(folder.parts.glob(f"{folder.data.name}.{unit.name}.*"))


def put_back(unit: Unit, folder: CoverageFolder, settings: bytes, parts: Sequence[bytes]) -> None:
    """What the unit measured in an earlier run."""
    write_atomically(folder.settings, settings)
    for part in parts:
        write_atomically(_new_part(unit, folder), part)


def _new_part(unit: Unit, folder: CoverageFolder) -> Path:
    return folder.parts / f"{folder.data.name}.{unit.name}.{uuid.uuid4().hex}"


def merge(
    matrix: Matrix,
    unit: Unit,
    engine: CommandRunner,
    image: str,
    folder: CoverageFolder,
    options: RunOptions,
    supplies: Supplies,
) -> CoverageRecord:
    """In the cell, after the suite's set-up, where the measured files are as they were."""
    log, exchange = folder.path / records.UNIT_LOG, Exchange(folder.path)

    def launch(suite: Suite) -> int | None:
        argv = (*HARNESS, "coverage", str(folder.path))
        alone = replace(unit, suite=replace(suite, hosts=1), launcher=None)
        merging = launch_for(matrix, alone, exchange, (), supplies, argv)
        with closing(start_masked(engine, image, merging, log, mask_for(suite))) as process:
            return wait_for(process, suite.timeout_seconds, threading.Event())

    code = launch(unit.suite)
    if unit.suite.setup and not exchange.setup_done.exists():  # It works only once.
        code = launch(replace(unit.suite, setup=None))
    judged = not (options.units or options.tests)
    fields: dict[str, Any] = {"required": json.loads(folder.settings.read_bytes())["required"]}
    if code == 0 and folder.summary.exists():
        fields |= json.loads(folder.summary.read_bytes())
    else:
        fields["error"] = "it timed out" if code is None else tail(log).rpartition("\n")[2]
    record = CoverageRecord(cell=unit.cell.name, suite=unit.suite.name, judged=judged, **fields)
    name = records.COVERAGE_FILES.replace("*", f"-{options.shard.index}" if options.shard else "")
    write_atomically(folder.path / name, record.model_dump_json())
    for left in (folder.parts, exchange.installing):
        shutil.rmtree(left, ignore_errors=True)
    for path in (folder.settings, folder.summary, exchange.setup_done):
        path.unlink(missing_ok=True)
    return record
