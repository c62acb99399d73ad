"""One rank of the checker: run each collective, and compare it with plain Python's answer."""

from __future__ import annotations

import importlib
import json
import os
from pathlib import Path
from typing import Any, Callable, Iterator

from ...allreduce import reduction_options

CPU = "the CPU"
# More than the 160 that one launch of Horovod's copying kernel takes.
_TENSORS = 200


def _load(framework: str) -> tuple[Any, Any, Any]:
    """Import the framework's checks.py, the framework itself, and Horovod's module for it."""
    adapter = importlib.import_module(f"....packages.{framework}.checks", __package__)
    module = importlib.import_module(framework)
    if hasattr(adapter, "enable_eager"):
        adapter.enable_eager(module)
    return adapter, module, importlib.import_module(f"horovod.{framework}")


def count_gpus(framework: str, answer: str) -> int:
    adapter, module, _ = _load(framework)
    Path(answer).write_text(str(adapter.gpus(module)))
    return 0


def _values(rank: int, index: int = 0) -> list[float]:
    """Return values that differ by rank and index, also in length. Sums are exact in float32."""
    return [float(rank + 1), float(index * (rank + 2)), *[-3.0] * (index % 5)]


def collectives(
    hvd: Any, make: Callable[[list[float]], Any]
) -> Iterator[tuple[str, list[Any], list[list[float]]]]:
    """Yield each collective's name, the tensors that it gave, and the values they must have."""
    rank, ranks = hvd.rank(), range(hvd.size())
    summed = reduction_options(hvd)
    scaled = {**summed, "prescale_factor": 0.5, "postscale_factor": 8.0}

    def total(index: int, factor: int = 1) -> list[float]:
        return [factor * sum(each) for each in zip(*(_values(r, index) for r in ranks))]

    yield "allreduce", [hvd.allreduce(make(_values(rank, 7)), **summed)], [total(7)]
    # Horovod's own kernels scale and fuse, and it does not check that they ran.
    yield "scaled allreduce", [hvd.allreduce(make(_values(rank, 8)), **scaled)], [total(8, 4)]
    if hasattr(hvd, "grouped_allreduce"):
        many = [make(_values(rank, index)) for index in range(_TENSORS)]
        wanted = [total(index, 4) for index in range(_TENSORS)]
        yield (
            f"fused allreduce of {_TENSORS} tensors",
            hvd.grouped_allreduce(many, **scaled),
            wanted,
        )
    gathered = [value for r in ranks for value in _values(r, r)]
    yield "allgather", [hvd.allgather(make(_values(rank, rank)))], [gathered]
    yield "broadcast", [hvd.broadcast(make(_values(rank, 9)), ranks[-1])], [_values(ranks[-1], 9)]
    if hasattr(hvd, "alltoall"):
        sent = make([1000.0 * rank + to for to in ranks])
        yield "alltoall", [hvd.alltoall(sent)], [[1000.0 * origin + rank for origin in ranks]]


def check_collectives(adapter: Any, module: Any, hvd: Any, gpu: int | None) -> dict[str, Any]:
    """Run every collective, and return this rank's report."""

    def make(values: list[float]) -> Any:
        return adapter.to_tensor(module, values, "float32", gpu)

    name = adapter.use_device(module, gpu)
    checked, faults = [], []
    for collective, results, wanted in collectives(hvd, make):
        checked.append(collective)
        got = [adapter.to_list(module, result) for result in results]
        if got != wanted:
            first = next(((g, w) for g, w in zip(got, wanted) if g != w), (len(got), len(wanted)))
            faults.append(f"{collective} gave {first[0]}, and not {first[1]}")
        if gpu is not None and not all(adapter.is_on(module, each, gpu) for each in results):
            faults.append(f"the result of {collective} is not on a GPU")
    return {
        "rank": hvd.rank(),
        "size": hvd.size(),
        "place": CPU if gpu is None else f"GPU {gpu} ({name})",
        "version": str(module.__version__),
        "nccl": bool(hvd.nccl_built()),
        "checked": checked,
        "faults": faults,
    }


def run(framework: str, place: str, folder: str) -> int:
    adapter, module, hvd = _load(framework)
    hvd.init()
    report = check_collectives(adapter, module, hvd, hvd.local_rank() if place == "gpu" else None)
    Path(folder, f"{os.getpid()}.json").write_text(json.dumps(report))
    return 0
