"""What every check of an allreduce shares: Horovod's options, the inputs and the right sum."""

from __future__ import annotations

from typing import Any


def reduction_options(hvd: Any, reduction: str = "Sum") -> dict[str, Any]:
    """Return the arguments of `hvd.allreduce` that choose a reduction, such as Sum or Min."""
    # `op` and its constants came with Horovod 0.19, and for MXNet with 0.25.
    if reduction in ("Sum", "Average") and not hasattr(hvd, reduction):
        return {"average": reduction == "Average"}
    return {"op": getattr(hvd, reduction)}


def contribution(rank: int) -> list[float]:
    """Return the values that a rank adds to the sum.

    They are exact in float32, and no rank's alone, doubled or averaged, gives the sum.
    """
    return [value * 10.0**rank for value in (1, 2, -3)]


def expected_sum(ranks: int) -> list[float]:
    return [sum(column) for column in zip(*map(contribution, range(ranks)))]
