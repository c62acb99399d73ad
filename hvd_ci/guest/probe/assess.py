"""Turns what the ranks reported into results, each failure with its cause."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from ..frameworks import FRAMEWORKS
from .checks import LAUNCHER_BOXES, RANKS, Result
from .elf import Library, demangle
from .linking import owner_of
from .processes import Ended
from .rank import STAGES, contribution

# A build has no host side to diagnose for it, so the commonest messages are known here too.
_SIGNS = (
    (r"Unable to find address for|Name or service not known", "hostname"),
    (r"run as root", "mpi-as-root"),
    (r"not enough slots", "slots"),
    (r"Bus error|/dev/shm.*space|space.*/dev/shm", "shm"),
    (r"libnccl\S*: cannot open", "nccl-missing"),
    (r"\blib(mpi|ccl|fabric|open-)\S*: cannot open|find an installed MPI", "mpi-missing"),
    (r"\blib(cu(?!rl|ps)|nv|\w+_cuda)\S*: cannot open|CUDA driver version", "cuda-mismatch"),
    (r"(GLIBCXX|CXXABI|GLIBC)_[\d.]+' not found", "compiler-version"),
    (r"Descriptors cannot|cannot import .*protobuf|Protobuf Gencode", "protobuf"),
    (r"module 'numpy' has no|numpy\S* (failed to import|size changed)|_ARRAY_API", "numpy"),
    (r"Keras 3|'keras\S*' has no attribute|No module named '(tf_)?keras\.", "keras-3"),
    (r"No module named", "build-env"),
    (r"std::bad_alloc", "cxx-abi"),
    (r"Segmentation fault|(code:?|status) 139|signal 11\b", "segfault"),
    (r"(code:?|status) 137|signal 9\b", "oom-killed"),
)
_SHOWN_SYMBOLS = 5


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


def _cause_in(text: str, otherwise: str) -> str:
    return next((cause for sign, cause in _SIGNS if re.search(sign, text)), otherwise)


def failure(ended: Ended, doing: str, error: str | None, otherwise: str) -> Result:
    """A failure whose cause has to be read from how the process ended."""
    if ended.code is None and not error:
        return Result(f"timed out in {doing}", "stall", output=ended.output)
    # TensorFlow reports each optional library that it lacks as a dlerror.
    lines = [line for line in ended.output.splitlines() if line.strip() and "dlerror" not in line]
    signs = (line for sign, _ in _SIGNS for line in lines if re.search(sign, line))
    said = error or next(signs, lines[-1] if lines else "no output")
    by_code = {137: "oom-killed", 139: "segfault"}.get(ended.code or 0, otherwise)
    detail = f"{doing} failed (exit code {ended.code}): {said[:500]}"
    return Result(detail, _cause_in(said, by_code), output=ended.output)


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
        cause = known_cause or _cause_in(error or "", "stale-build")
        return Result(f"the extension needs {missing}, which cannot be loaded: {error}", cause)
    if named:
        symbols = list(dict.fromkeys(named + facts["undefined"]))
        shown = [
            f"undefined symbol {demangle(symbol)}, which {owner_of(symbol, library)} should have"
            + (f" ({symbol})" if symbol.startswith("_Z") else "")
            for symbol in symbols[:_SHOWN_SYMBOLS]
        ]
        if len(symbols) > len(shown):
            shown.append(f"and {len(symbols) - len(shown)} more")
        return Result("; ".join(shown), known_cause or "undefined-symbol")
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
