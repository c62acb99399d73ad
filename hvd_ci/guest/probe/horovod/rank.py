"""One rank: imports one framework, runs an allreduce, and records each step before taking it."""

from __future__ import annotations

import importlib
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from ...frameworks import FRAMEWORKS
from ..binaries.elf import read_library
from ..binaries.linking import loaded_twice, unresolved

STAGES = ("framework", "extension", "loaded", "init", "allreduce", "done")
BUILT = {"MPI": "mpi", "Gloo": "gloo", "NCCL": "nccl", "DDL": "ddl", "CCL": "ccl"}


def contribution(rank: int) -> list[float]:
    """Exact in float32, and such that no rank alone, doubled or averaged gives the sum."""
    return [value * 10.0**rank for value in (1, 2, -3)]


def _allreduce(name: str, framework: Any, hvd: Any) -> Any:
    values = contribution(hvd.rank())
    # Older releases have `average` in place of `op`.
    has_op = "op" in hvd.allreduce.__code__.co_varnames[: hvd.allreduce.__code__.co_argcount]
    summed = {"op": hvd.Sum} if has_op else {"average": False}
    return FRAMEWORKS[name].allreduce(framework, hvd, values, **summed)


def run_rank(name: str, extension: str, folder: str, launcher: str = "") -> int:
    """With no launcher, stop once the extension has loaded."""
    # The probe decides this: it may have sent bytecode to its scratch folder.
    sys.dont_write_bytecode = bool(os.environ.get("PYTHONDONTWRITEBYTECODE"))
    facts: dict[str, Any] = {}

    def record(**more: Any) -> None:
        facts.update(more)
        partial = Path(folder, f"{os.getpid()}.partial")
        partial.write_text(json.dumps(facts))
        partial.replace(partial.with_suffix(".json"))

    try:
        record(stage="framework")
        framework = importlib.import_module(name)
        abi = FRAMEWORKS[name].abi(framework)
        record(stage="extension", version=str(framework.__version__), abi=abi)
        hvd = importlib.import_module(f"horovod.{name}")
        asks = {box: getattr(hvd, f"{part}_built", None) for box, part in BUILT.items()}
        built = {box: bool(ask()) for box, ask in asks.items() if ask}
        twice = loaded_twice(Path("/proc/self/maps").read_text())
        cuda = bool(getattr(hvd, "cuda_built", bool)())
        record(stage="loaded", built=built, twice=twice, cuda=cuda)
        if not launcher:
            return 0
        if not getattr(hvd, f"{launcher}_built")():
            return 1
        record(stage="init")
        hvd.init()
        enabled = bool(getattr(hvd, f"{launcher}_enabled")())
        record(stage="allreduce", rank=hvd.rank(), size=hvd.size(), enabled=enabled)
        record(stage="done", total=_allreduce(name, framework, hvd))
        return 0
    except Exception as error:
        traceback.print_exc()
        found: dict[str, Any] = {}
        first: BaseException = error
        if facts["stage"] == "extension":
            # Horovod wraps the loader's own words in a version mismatch.
            first = error.__cause__ or error
            found["missing"], found["undefined"] = unresolved(read_library(Path(extension)))
        record(error=f"{type(first).__name__}: {first}", **found)
        return 1
