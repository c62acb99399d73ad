"""torch's tensors, for the checker that travels with a wheel. A `gpu` of None is the CPU."""

from __future__ import annotations

from typing import Any

import torch

VERSION = str(torch.__version__)


def gpus() -> int:
    return int(torch.cuda.device_count()) if torch.cuda.is_available() else 0


def use(gpu: int | None) -> str:
    """Make it this process's own, and return its name."""
    if gpu is None:
        return ""
    torch.cuda.set_device(gpu)
    return str(torch.cuda.get_device_name(gpu))


def make(values: list[float], gpu: int | None) -> Any:
    return torch.tensor(values, device="cpu" if gpu is None else f"cuda:{gpu}")


def read(tensor: Any) -> Any:
    return tensor.tolist()


def is_on_gpu(tensor: Any) -> bool:
    return bool(tensor.is_cuda)
