"""MXNet's tensors, for the checker that travels with a wheel. A `gpu` of None is the CPU."""

from __future__ import annotations

from typing import Any

import mxnet as mx

VERSION = str(mx.__version__)


def gpus() -> int:
    return int(mx.context.num_gpus())


def use(gpu: int | None) -> str:
    """Each tensor names its own device, so this only returns a name."""
    return "" if gpu is None else str(mx.gpu(gpu))


def make(values: list[float], gpu: int | None) -> Any:
    return mx.nd.array(values, ctx=mx.cpu() if gpu is None else mx.gpu(gpu))


def read(tensor: Any) -> Any:
    return tensor.asnumpy().tolist()


def is_on_gpu(tensor: Any) -> bool:
    return bool(tensor.context.device_type == "gpu")
