"""`runtime.two_hosts ANSWER SECONDS`, on the first of two hosts: a sum with one rank on each.

Beside ANSWER lies a folder for each host, in which its rank reports.
"""

from __future__ import annotations

import json
import os
import platform
import socket
import sys
from pathlib import Path
from typing import Any

from .. import processes
from ..allreduce import expected_sum
from ..hosts import HOSTS_VARIABLE
from ..probe.environment import world
from ..probe.failures import failure
from ..probe.horovod import rank as horovod_rank
from ..probe.horovod.verdicts import LaunchReports, judge_allreduce
from ..probe.model import LAUNCHER_BOXES, RANKS, Expectation, Result
from ..processes import RUN_GUEST, Completed


class Hosts:
    """Checks across hosts. Unlike the probe, they leave HOME, caches and horovodrun as they are."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self._names = os.environ[HOSTS_VARIABLE].split(",")
        self._slots = ",".join(f"{name}:1" for name in self._names)
        self._folder = folder
        self._seconds = seconds

    def allreduce(self, framework: str, launcher: str) -> Result:
        start = ["horovodrun", "-np", str(RANKS), "-H", self._slots, f"--{launcher}"]
        start += ["--start-timeout", str(int(self._seconds))]
        ended, reports = self._run(start, "horovod", framework, launcher)
        if ended.code != 0 and len(reports) < RANKS and not any("error" in it for it in reports):
            return failure(ended, f"horovodrun --{launcher}", None, "ssh")
        built = {LAUNCHER_BOXES[launcher]: True}  # The cell has shown that.
        result = judge_allreduce(launcher, built, LaunchReports(ended, reports), None)
        return self._on_each(result)

    def world(self, launcher: str, packages: list[str]) -> Result:
        names = world.summing_packages(launcher, packages)
        ended, reports = self._run([*RUN_GUEST, "ranks", launcher, self._slots], "world", *names)
        error = next((report["error"] for report in reports if "error" in report), None)
        if ended.code != 0 or len(reports) < RANKS:
            return failure(ended, f"starting {RANKS} ranks", error, "ssh")
        total = expected_sum(RANKS)
        wanted = [{"rank": rank, "size": RANKS, "total": total} for rank in range(RANKS)]
        # A report also lists the MPI libraries that were loaded.
        sums = [name for name, fact in reports[0].items() if isinstance(fact, dict)]
        for name in sums:
            seen = [report.get(name) for report in reports]
            if seen != wanted:
                return Result(f"a sum with {name} gave {seen}, and not {wanted}", "package-check")
        return self._on_each(Result(f"{RANKS} ranks summed with {', '.join(sums)}"))

    def _on_each(self, result: Result) -> Result:
        where = f"on {' and '.join(self._names)}"
        return result._replace(detail=f"{where}, {result.detail}") if result.ok else result

    def _run(self, launcher: list[str], *rank: str) -> tuple[Completed, list[Any]]:
        """Launch the ranks, and take one report from each host, so that two on one do not pass."""
        for earlier in self._folder.glob("*/*.json"):
            earlier.unlink()
        argv = [*launcher, *RUN_GUEST, "runtime.two_hosts", "rank", str(self._folder), *rank]
        ended = processes.run(argv, self._seconds)
        files = (next((self._folder / name).glob("*.json"), None) for name in self._names)
        return ended, [json.loads(file.read_text("utf-8")) for file in files if file]


def _rank(folder: str, kind: str, *names: str) -> int:
    own = str(Path(folder, socket.gethostname()))
    if kind == "world":
        return world.main([own, *names])
    # The extension's file is read only to explain a failed import, which the probe has ruled out.
    return horovod_rank.main([names[0], sys.executable, own, names[1]])


def main(arguments: list[str]) -> int:
    if arguments[0] == "rank":
        return _rank(*arguments[1:])
    out = Path(arguments[0])
    hosts = Hosts(out.parent, float(arguments[1]))
    document = json.loads((Path(sys.prefix).parent / "expected.json").read_text("utf-8"))
    expected, results = Expectation.from_json(document), {}
    for launcher in expected.launchers:
        for name in expected.frameworks:
            results[f"hosts:{name}:{launcher}"] = hosts.allreduce(name, launcher)
        if not expected.horovod:
            packages = list(expected.distributions.get(platform.machine(), ()))
            results[f"hosts:{launcher}"] = hosts.world(launcher, packages)
    out.write_text(json.dumps([result.to_json(check) for check, result in results.items()]))
    return 0
