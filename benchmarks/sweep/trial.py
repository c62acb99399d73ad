"""Trying one baseline as a user would, and keeping what came of it."""

import json
import os
import shutil
import subprocess
import sys
import time
from datetime import date
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel

from benchmarks.sweep.cells import Baseline
from hvd_ci.matrix.load import load_matrix
from hvd_ci.support import digests
from hvd_ci.support.files import write_atomically

GIGABYTE = 10**9


class Trial(BaseModel):
    baseline: Baseline
    outcome: Literal["green", "refused", "red", "refused, but works"]
    day: date
    seconds: int
    # What the lock took for each package of the baseline.
    versions: dict[str, str] = {}
    patches: list[str] = []
    passed: int = 0
    skipped: int = 0
    refused_by: list[str] = []
    error: str = ""

    @property
    def is_fault(self) -> bool:
        return self.outcome not in ("green", "refused")


class Sweep:
    def __init__(self, folder: Path, budget: float) -> None:
        self._folder = folder.resolve()
        self._budget = budget
        self._cache = self._folder / "cache"
        self._matrix = self._folder / "project/matrix.yaml"

    def folder_of(self, baseline: Baseline) -> Path:
        return self._folder / "cells" / f"{baseline['horovod']}-{digests.of_json(baseline)[:8]}"

    def earlier(self, baseline: Baseline) -> Trial | None:
        record = self.folder_of(baseline) / "trial.json"
        return Trial.model_validate_json(record.read_bytes()) if record.exists() else None

    def _hvd_ci(self, log: Path, *arguments: str) -> int:
        argv = [sys.executable, "-m", "hvd_ci", *arguments, "--engine=host", f"-f{self._matrix}"]
        env = {**os.environ, "HVD_CI_CACHE": str(self._cache)}
        with log.open("a") as output:
            return subprocess.run(argv, env=env, stdout=output, stderr=output).returncode

    def _write(self, baseline: Baseline) -> None:
        matrix = {"version": 1, "baseline": baseline, "suites": [{"builtin": "all"}]}
        write_atomically(self._matrix, yaml.safe_dump(matrix))

    def _make_room(self, log: Path) -> None:
        """The last cell's image always goes. Downloads go when over budget, and ccache last."""
        self._hvd_ci(log, "clean")
        for part in ("downloads/uv", ""):
            if self._cache.exists() and _size(self._cache) > self._budget * GIGABYTE:
                shutil.rmtree(self._cache / part, ignore_errors=True)

    def run(self, baseline: Baseline) -> Trial:
        """A refused cell is built all the same, since a refusal needs an error behind it."""
        folder, started = self.folder_of(baseline), time.monotonic()
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        self._write(baseline)
        (cell,) = load_matrix(self._matrix).cells
        refused_by = [rule.id for rule in cell.rules if rule.refusal]
        if refused_by:
            self._write({**baseline, "ignore-rules": refused_by})
        self._make_room(folder / "log")
        code = self._hvd_ci(folder / "log", "test", f"--results={folder / 'results'}")
        seconds = round(time.monotonic() - started)
        trial = judge(baseline, refused_by, code, folder / "results/report.json", seconds)
        write_atomically(folder / "trial.json", trial.model_dump_json(indent=1))
        return trial


def _size(folder: Path) -> int:
    output = subprocess.run(["du", "-sk", folder], capture_output=True, text=True).stdout
    return int(output.split()[0]) * 1024


def judge(
    baseline: Baseline, refused_by: list[str], code: int, report: Path, seconds: int
) -> Trial:
    trial = Trial(
        baseline=baseline, outcome="red", day=date.today(), seconds=seconds, refused_by=refused_by
    )
    # Any other code is the machine's or the input's, and proves no refusal.
    if code not in (0, 1) or not report.exists():
        trial.error = f"hvd-ci ended with exit code {code}"
        return trial
    document = json.loads(report.read_bytes())
    (cell,) = document["cells"]
    trial.versions = {axis: cell["packages"][axis] for axis in baseline if axis in cell["packages"]}
    trial.patches = cell["patches"]
    trial.passed, trial.skipped = cell["tests"]["passed"], cell["tests"]["skipped"]
    errors = [
        *(problem["message"] for problem in document["problems"]),
        *(f"{each['test']}: {each['occurrences'][0]['message']}" for each in document["failures"]),
    ]
    trial.error = next(iter(errors), "")
    if refused_by:
        trial.outcome = "refused" if code else "refused, but works"
    elif not code:
        trial.outcome = "green"
    return trial
