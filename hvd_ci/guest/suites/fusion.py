"""Allreduces that pass through Horovod's fusion buffer, and its scaling of them.

On a GPU, Horovod's own kernels copy and scale, and it does not check that they ran. A single
unscaled tensor never meets them, so only the values of many show a fault there.
"""

from __future__ import annotations

import os
from typing import Any, Callable

import pytest

from ..allreduce import reduction_options
from .collectives import Rows, Tensors
from .world import RANKS

# More than the 160 that one launch of the copying kernel takes.
TENSORS = 200
# Powers of two keep float16 exact. Leaving out either, or both, changes the result.
SCALED = {"prescale_factor": 0.5, "postscale_factor": 4.0}
CASES = pytest.mark.parametrize(
    ("dtype", "scaling"),
    [
        ("float32", "unscaled"),
        *((dtype, "scaled") for dtype in ("float16", "float32", "float64", "int64")),
    ],
)


def vectors_of(rank: int) -> Rows:
    """Return a rank's inputs, no two alike.

    Their lengths differ, so most begin at no aligned place in a buffer. The values are small and
    even, so that halving an integer loses nothing.
    """
    digits = ([index % 16, index // 16, *range(index % 5)] for index in range(TENSORS))
    return [[2 * (digit + rank + 1) for digit in each] for each in digits]


class Fusion:
    hvd: Any
    tensors: Tensors

    def allreduce_at_once(self, tensors: Any, **options: Any) -> Any:
        """Start every allreduce before waiting for any, as a graph or MXNet's engine does."""
        return [self.hvd.allreduce(tensor, **options) for tensor in tensors]

    def _assert_summed(self, allreduce: Callable[..., Any], dtype: str, scaling: str) -> None:
        if dtype == "float16" and os.environ.get("HOROVOD_CPU_OPERATIONS") == "CCL":
            pytest.skip("Horovod's oneCCL operations have no float16")
        factors = SCALED if scaling == "scaled" else {}
        own = [self.tensors.make(vector, dtype) for vector in vectors_of(self.hvd.rank())]
        sums = allreduce(own, **reduction_options(self.hvd), **factors)
        result = [self.tensors.read(each, dtype) for each in sums]
        factor = factors.get("prescale_factor", 1) * factors.get("postscale_factor", 1)
        by_tensor = zip(*map(vectors_of, range(RANKS)))
        assert result == [[factor * sum(each) for each in zip(*ranks)] for ranks in by_tensor]

    @CASES
    def test_fused_allreduce(self, dtype: str, scaling: str) -> None:
        self._assert_summed(self.allreduce_at_once, dtype, scaling)

    @CASES
    def test_grouped_allreduce(self, dtype: str, scaling: str) -> None:
        if not hasattr(self.hvd, "grouped_allreduce"):
            pytest.skip("Horovod has no grouped_allreduce before 0.21")
        self._assert_summed(self.hvd.grouped_allreduce, dtype, scaling)
