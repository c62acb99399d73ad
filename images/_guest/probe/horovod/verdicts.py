from __future__ import annotations
import json
import re
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence
from ...allreduce import expected_sum
from ...frameworks import FRAMEWORKS
from ...processes import Completed
from ..binaries.elf import Library
from ..failures import InferredFailure, failure, undefined_symbols
from ..model import LAUNCHER_BOXES, RANKS, Result
from .rank import STAGES
class LaunchReports(NamedTuple):
    ended: Completed
    reports: Sequence[Mapping[str, Any]]
    @property
    def facts(self) -> Mapping[str, Any]:
        return max(
            self.reports,
            key=lambda report: ("error" in report, STAGES.index(report["stage"])),
            default={},
        )
    @property
    def crashed(self) -> bool:
        return self.ended.code != 0 and self.facts.get("stage") in ("init", "allreduce")
def judge_version(name: str, package: Path, version: str) -> Result:
    path = package / "metadata.json"
    try:
        compiled = json.loads(path.read_text("utf-8")).get(FRAMEWORKS[name].RECORDED_AS)
    except (OSError, ValueError, AttributeError) as error:
        util = package / "common" / "util.py"
        if util.is_file() and b"metadata.json" not in util.read_bytes():
            return Result(f"{name} is {version}; this Horovod is too old to record its own")
        return Result(f"cannot read {path}: {error}", "stale-build")
    if compiled == version:
        return Result(f"compiled for {name} {version}, which is installed")
    compiled = compiled or "of an unrecorded version"
    return Result(f"compiled for {name} {compiled}, but {version} is installed", "stale-build")
def judge_load(
    name: str, library: Library, attempt: LaunchReports, known_cause: str | None
) -> Result:
    facts, error = attempt.facts, attempt.facts.get("error")
    if facts.get("twice"):
        copies = " and ".join(facts["twice"])
        return Result(f"the extension brings in a second {name}: {copies}", "stale-build")
    if "built" in facts:
        counts = f"{len(library.needed)} libraries and {len(library.imports)} symbols"
        return Result(f"horovod.{name} loads; its {counts} resolve")
    if "version" not in facts:
        return failure(attempt.ended, f"import {name}", error, "build-env")
    named = re.findall(r"undefined symbol: (\w+)", error or "")
    if facts.get("missing") and not named:
        missing = ", ".join(facts["missing"])
        detail = f"the extension needs {missing}, which cannot be loaded: {error}"
        if known_cause:
            return Result(detail, known_cause)
        return InferredFailure(detail, "stale-build", evidence=error or "")
    if named:
        symbols = undefined_symbols(named + facts["undefined"], library)
        return Result(symbols, known_cause or "undefined-symbol")
    result = failure(attempt.ended, f"import horovod.{name}", error, "framework-api")
    return Result(result.detail, known_cause) if known_cause else result
def judge_allreduce(
    launcher: str, built: Mapping[str, bool], attempt: LaunchReports, known_cause: str | None
) -> Result:
    facts, controller = attempt.facts, LAUNCHER_BOXES[launcher]
    if not built.get(controller):
        return Result(f"this extension was built without {controller}", "no-controller")
    done = [report for report in attempt.reports if report["stage"] == "done"]
    if attempt.ended.code != 0 or not done:
        steps = {"init": "init()", "allreduce": "allreduce()", "done": "shutdown"}
        doing = steps.get(facts.get("stage", ""), f"horovodrun --{launcher}")
        otherwise = "framework-api" if "error" in facts else "segfault"
        if not facts:
            otherwise = "mpi-missing" if launcher == "mpi" else "no-controller"
        result = failure(attempt.ended, doing, facts.get("error"), otherwise)
        return Result(result.detail, known_cause) if known_cause else result
    world = sorted((report["rank"], report["size"]) for report in done)
    if world != [(rank, RANKS) for rank in range(RANKS)]:
        seen = ", ".join(f"rank {rank} of {size}" for rank, size in world)
        remedy = "Launch with the same MPI that Horovod was compiled against: check PATH."
        detail = f"expected one world of {RANKS} ranks, but got {seen}"
        return Result(detail, "no-controller", remedy if launcher == "mpi" else None)
    if not all(report["enabled"] for report in done):
        return Result(f"--{launcher} did not get the {controller} controller", "no-controller")
    wanted = expected_sum(RANKS)
    for report in done:
        if report["total"] != wanted:
            detail = f"rank {report['rank']} got {report['total']}, not {wanted}"
            return Result(detail, known_cause or "stale-build")
    return Result(f"{RANKS} ranks summed to {wanted} on CPU tensors; nothing ran on a GPU")
