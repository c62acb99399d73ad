"""Turns what the ranks reported into results, each failure with its cause."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from ...frameworks import FRAMEWORKS
from ..binaries.elf import Library, demangle
from ..binaries.linking import owner_of
from ..model import LAUNCHER_BOXES, RANKS, Result
from ..sandbox import Ended
from .rank import STAGES, contribution

_SHOWN_SYMBOLS = 5
_EXIT_CODE = "failed (exit code"


class Attempt(NamedTuple):
    ended: Ended
    # What each rank recorded.
    reports: Sequence[Mapping[str, Any]]

    @property
    def facts(self) -> Mapping[str, Any]:
        """The most telling report: one rank's failure gets the other killed at any point."""
        return max(
            self.reports,
            key=lambda report: ("error" in report, STAGES.index(report["stage"])),
            default={},
        )

    @property
    def crashed(self) -> bool:
        return self.ended.code != 0 and self.facts.get("stage") in ("init", "allreduce")


class Guess(Result):
    """A cause from how a launch ended. The host's diagnosis reads `evidence` for a better one."""

    def line(self, check: str) -> str:
        head = Result(self.detail, f"{self.cause}?").line(check)
        evidence = (self.evidence or "").strip()
        # A build's log is all that leaves it. Checks that this one blocks do not quote it again.
        if _EXIT_CODE not in self.detail or evidence in self.detail:
            return head
        return "\n  | ".join([head, *evidence.splitlines()])


def failure(ended: Ended, doing: str, error: str | None, otherwise: str) -> Result:
    """A failure of which only the way that the process ended is known."""
    if ended.code is None and not error:
        return Result(f"timed out in {doing}", "stall", output=ended.output)
    said = error or ended.output.strip().rpartition("\n")[2] or "no output"
    cause = {137: "oom-killed", 139: "segfault"}.get(ended.code or 0, otherwise)
    detail = f"{doing} {_EXIT_CODE} {ended.code}): {said[:500]}"
    return Guess(detail, cause, output=ended.output, evidence=error or ended.output)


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


def undefined_symbols(named: Sequence[str], library: Library) -> str:
    symbols = list(dict.fromkeys(named))
    shown = [
        f"undefined symbol {demangle(symbol)}, which {owner_of(symbol, library)} should have"
        + (f" ({symbol})" if symbol.startswith("_Z") else "")
        for symbol in symbols[:_SHOWN_SYMBOLS]
    ]
    if len(symbols) > len(shown):
        shown.append(f"and {len(symbols) - len(shown)} more")
    return "; ".join(shown)


def judge_load(name: str, library: Library, attempt: Attempt, known_cause: str | None) -> Result:
    """`known_cause` is a stale build or a mixed ABI, of which a failed load is only a symptom."""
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
        return Guess(detail, "stale-build", evidence=error or "")
    if named:
        symbols = undefined_symbols(named + facts["undefined"], library)
        return Result(symbols, known_cause or "undefined-symbol")
    result = failure(attempt.ended, f"import horovod.{name}", error, "framework-api")
    return Result(result.detail, known_cause) if known_cause else result


def judge_allreduce(
    launcher: str, built: Mapping[str, bool], attempt: Attempt, known_cause: str | None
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
    wanted = [sum(column) for column in zip(*map(contribution, range(RANKS)))]
    for report in done:
        if report["total"] != wanted:
            detail = f"rank {report['rank']} got {report['total']}, not {wanted}"
            return Result(detail, known_cause or "stale-build")
    return Result(f"{RANKS} ranks summed to {wanted} on CPU tensors; nothing ran on a GPU")
