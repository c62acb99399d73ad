from __future__ import annotations
from typing import Any
def reduction_options(hvd: Any, reduction: str = "Sum") -> dict[str, Any]:
    if reduction in ("Sum", "Average") and not hasattr(hvd, reduction):
        return {"average": reduction == "Average"}
    return {"op": getattr(hvd, reduction)}
def contribution(rank: int) -> list[float]:
    return [value * 10.0**rank for value in (1, 2, -3)]
def expected_sum(ranks: int) -> list[float]:
    return [sum(column) for column in zip(*map(contribution, range(ranks)))]
