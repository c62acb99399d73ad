"""One rank of the checker: each collective on its own device, compared with plain Python's answer.

A framework's tensors.py, from its folder in hvd_ci/packages, says how to make and read a tensor.
"""

from __future__ import annotations

import importlib
import json
import os
from pathlib import Path
from typing import Any, Callable, Iterator

CPU = "the CPU"
# More than the 160 that one launch of Horovod's copying kernel takes.
_TENSORS = 200


def _load(framework: str) -> tuple[Any, Any]:
    tensors = importlib.import_module(f"{__package__}.tensors_{framework}")
    return tensors, importlib.import_module(f"horovod.{framework}")


def count_gpus(framework: str, answer: str) -> int:
    Path(answer).write_text(str(_load(framework)[0].gpus()))
    return 0


def _values(rank: int, index: int = 0) -> list[float]:
    """No two are alike, and their lengths differ. Every sum of them is exact in float32."""
    return [float(rank + 1), float(index * (rank + 2)), *[-3.0] * (index % 5)]


def collectives(
    hvd: Any, make: Callable[[list[float]], Any]
) -> Iterator[tuple[str, list[Any], list[list[float]]]]:
    """The name of each, the tensors that it gave, and the values that they must have."""
    rank, ranks = hvd.rank(), range(hvd.size())
    # horovod.mxnet has no `op` before 0.26.
    summed = {"op": hvd.Sum} if hasattr(hvd, "Sum") else {"average": False}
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


def examine(hvd: Any, tensors: Any, gpu: int | None) -> dict[str, Any]:
    name = tensors.use(gpu)
    checked, faults = [], []
    for collective, results, wanted in collectives(hvd, lambda values: tensors.make(values, gpu)):
        checked.append(collective)
        got = [tensors.read(result) for result in results]
        if got != wanted:
            first = next(((g, w) for g, w in zip(got, wanted) if g != w), (len(got), len(wanted)))
            faults.append(f"{collective} gave {first[0]}, and not {first[1]}")
        if gpu is not None and not all(map(tensors.is_on_gpu, results)):
            faults.append(f"the result of {collective} is not on a GPU")
    return {
        "rank": hvd.rank(),
        "size": hvd.size(),
        "place": CPU if gpu is None else f"GPU {gpu} ({name})",
        "version": tensors.VERSION,
        "nccl": bool(hvd.nccl_built()),
        "checked": checked,
        "faults": faults,
    }


def run(framework: str, place: str, folder: str) -> int:
    tensors, hvd = _load(framework)
    hvd.init()
    report = examine(hvd, tensors, hvd.local_rank() if place == "gpu" else None)
    Path(folder, f"{os.getpid()}.json").write_text(json.dumps(report))
    return 0
