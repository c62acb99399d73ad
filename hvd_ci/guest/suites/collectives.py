"""The tests that every framework shares. Values are plain lists: a cell need not have numpy."""

from __future__ import annotations

import importlib
import operator
import os
from functools import reduce
from typing import Any, Callable, List

import pytest

from ..allreduce import reduction_options
from ..frameworks import FRAMEWORKS
from .world import LAUNCHER, ON_GPU, RANKS, own_gpu

Rows = List[List[float]]

FLOATS = ("float32", "float64")
DTYPES = ("int32", "int64", *FLOATS)
REDUCTIONS: dict[str, Callable[[Any], float]] = {
    "Sum": sum,
    "Average": lambda values: sum(values) / len(values),
    "Min": min,
    "Max": max,
    "Product": lambda values: reduce(operator.mul, values),
}
LEARNING_RATE = 0.1
STEPS = 3


def rows_of(rank: int, count: int = 2) -> Rows:
    """Return small values, so that no product overflows. Which rank has the least varies."""
    return [[(rank + row + column) % 3 + 1 for column in range(3)] for row in range(count)]


def flat(rows: Rows) -> list[float]:
    return [value for row in rows for value in row]


def first_weights(rank: int) -> list[float]:
    return [0.5 + rank, -0.25 - rank]


def example(rank: int) -> tuple[list[float], float]:
    return [1.0, 1.0 / (rank + 2)], float(rank + 1)


def trained_weights() -> list[float]:
    """Compute SGD on (w.x - y)^2 from rank 0's weights, with gradients averaged over ranks."""
    weights = first_weights(0)
    for _ in range(STEPS):
        gradient = [0.0, 0.0]
        for inputs, target in map(example, range(RANKS)):
            error = sum(map(operator.mul, weights, inputs)) - target
            gradient = [total + 2 * error * x / RANKS for total, x in zip(gradient, inputs)]
        weights = [weight - LEARNING_RATE * slope for weight, slope in zip(weights, gradient)]
    return weights


class Tensors:
    """A framework's tensors on this rank's device, through the adapter in its checks.py."""

    def __init__(self, framework: str, hvd: Any) -> None:
        self.adapter = FRAMEWORKS[framework]
        self._module = importlib.import_module(framework)
        self.gpu: int | None = None
        if ON_GPU:
            self.gpu = own_gpu(hvd, framework, self.adapter.gpus(self._module))
            self.adapter.use_device(self._module, self.gpu)

    def make(self, values: Any, dtype: str = "float32") -> Any:
        return self.adapter.to_tensor(self._module, values, dtype, self.gpu)

    def read(self, tensor: Any, dtype: str) -> list[Any]:
        """Return a tensor's values, and check its type and its device."""
        assert self.adapter.dtype_of(self._module, tensor) == dtype
        assert self.adapter.is_on(self._module, tensor, self.gpu)
        return self.adapter.to_list(self._module, tensor)


class Collectives:
    """Tests of each collective. A subclass sets `hvd` and `tensors`, and defines `train`."""

    hvd: Any
    tensors: Tensors

    def apply(self, operation: Callable[[Any], Any], rows: Rows, dtype: str) -> Rows:
        """Run an operation on a tensor of these values, and check the result's type."""
        return self.tensors.read(operation(self.tensors.make(rows, dtype)), dtype)

    def train(self, weights: list[float], inputs: list[float], target: float) -> list[float]:
        """Broadcast the weights from rank 0, and take STEPS steps with a DistributedOptimizer."""
        raise NotImplementedError

    def allreduce(self, tensor: Any, reduction: str) -> Any:
        return self.hvd.allreduce(tensor, **reduction_options(self.hvd, reduction))

    def assert_trained(self, train: Callable[..., list[float]]) -> None:
        rank = self.hvd.rank()
        weights = train(first_weights(rank), *example(rank))
        everyones = self.apply(self.hvd.allgather, [weights], "float64")
        assert everyones == [everyones[0]] * RANKS, f"the ranks' weights differ: {everyones}"
        # A GPU may multiply matrices with a 10-bit mantissa.
        assert weights == pytest.approx(trained_weights(), abs=1e-2 if ON_GPU else 1e-5)

    def test_every_rank_joined_under_the_controller(self) -> None:
        assert self.hvd.size() == RANKS
        assert getattr(self.hvd, f"{LAUNCHER}_enabled")()
        ranks = self.apply(self.hvd.allgather, [[self.hvd.rank()]], "float32")
        assert flat(ranks) == list(range(RANKS))

    @pytest.mark.parametrize(
        ("reduction", "dtype"),
        [
            # How integers are averaged has changed between Horovod's releases.
            *((name, dtype) for name in REDUCTIONS for dtype in DTYPES if name != "Average"),
            *(("Average", dtype) for dtype in FLOATS),
            ("Sum", "float16"),
        ],
    )
    def test_allreduce(self, reduction: str, dtype: str) -> None:
        if reduction not in ("Sum", "Average") and not hasattr(self.hvd, reduction):
            pytest.skip(f"this release of {self.hvd.__name__} has no {reduction}")
        if dtype == "float16" and os.environ.get("HOROVOD_CPU_OPERATIONS") == "CCL":
            pytest.skip("Horovod's oneCCL operations have no float16")
        rows = rows_of(self.hvd.rank())
        result = self.apply(lambda tensor: self.allreduce(tensor, reduction), rows, dtype)
        by_element = zip(*(flat(rows_of(rank)) for rank in range(RANKS)))
        assert flat(result) == pytest.approx([REDUCTIONS[reduction](each) for each in by_element])

    @pytest.mark.parametrize("dtype", DTYPES)
    def test_allgather_of_unequal_lengths(self, dtype: str) -> None:
        rank = self.hvd.rank()
        result = self.apply(self.hvd.allgather, rows_of(rank, rank + 1), dtype)
        assert result == [row for each in range(RANKS) for row in rows_of(each, each + 1)]

    @pytest.mark.parametrize("dtype", DTYPES)
    def test_broadcast_from_each_rank(self, dtype: str) -> None:
        def sent_by(root: int) -> Rows:
            rows = [[self.hvd.rank(), 7]]
            return self.apply(lambda tensor: self.hvd.broadcast(tensor, root), rows, dtype)

        assert [sent_by(root) for root in range(RANKS)] == [[[root, 7]] for root in range(RANKS)]

    @pytest.mark.parametrize("dtype", DTYPES)
    def test_alltoall(self, dtype: str) -> None:
        rank = self.hvd.rank()
        result = self.apply(self.hvd.alltoall, [[rank, to] for to in range(RANKS)], dtype)
        assert result == [[sender, rank] for sender in range(RANKS)]

    def test_distributed_optimizer(self) -> None:
        self.assert_trained(self.train)


class CollectivesWithAdasum(Collectives):
    # Adasum needs MPI and a power of two of ranks, and is another algorithm on GPUs.
    if LAUNCHER == "mpi" and not ON_GPU and RANKS & (RANKS - 1) == 0:

        @pytest.mark.parametrize("dtype", FLOATS)
        def test_adasum_adds_orthogonal_vectors(self, dtype: str) -> None:
            rows: Rows = [[2.0 * (place == self.hvd.rank()) for place in range(RANKS)]]
            result = self.apply(lambda tensor: self.allreduce(tensor, "Adasum"), rows, dtype)
            assert flat(result) == pytest.approx([2.0] * RANKS)
