from __future__ import annotations
import importlib
import os
import traceback
from pathlib import Path
from typing import Any
from ...allreduce import contribution, reduction_options
from ...frameworks import FRAMEWORKS
from ..binaries.elf import read_library
from ..binaries.linking import loaded_twice, unresolved
from ..horovodrun_hook import collect_seldom
from ..sandbox import restore_bytecode_setting, write_report
STAGES = ("framework", "extension", "loaded", "init", "allreduce", "done")
BUILT = {"MPI": "mpi", "Gloo": "gloo", "NCCL": "nccl", "DDL": "ddl", "CCL": "ccl"}
def main(arguments: list[str]) -> int:
    name, extension, folder, launcher = arguments
    restore_bytecode_setting()
    collect_seldom()
    facts: dict[str, Any] = {}
    def record(**more: Any) -> None:
        facts.update(more)
        write_report(Path(folder, f"{os.getpid()}.json"), facts)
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
        values = contribution(hvd.rank())
        total = FRAMEWORKS[name].allreduce(framework, hvd, values, **reduction_options(hvd))
        record(stage="done", total=total)
        return 0
    except Exception as error:
        traceback.print_exc()
        lacking: dict[str, Any] = {}
        first: BaseException = error
        if facts["stage"] == "extension":
            first = error.__cause__ or error
            lacking["missing"], lacking["undefined"] = unresolved(read_library(Path(extension)))
        record(error=f"{type(first).__name__}: {first}", **lacking)
        return 1
