"""The settings that the runner gives to each rank of a built-in suite."""

from __future__ import annotations

import os
import re
from typing import Any

import pytest

RANKS = int(os.environ.get("HVD_CI_RANKS", "2"))
HOSTS = os.environ.get("HVD_CI_HOSTS", "localhost").split(",")
LAUNCHER = os.environ.get("HVD_CI_LAUNCHER", "gloo")
DEVICE = os.environ.get("HVD_CI_DEVICE", "cpu")
FRAMEWORKS = os.environ.get("HVD_CI_FRAMEWORKS", "").split(",")
HOROVOD = os.environ.get("HVD_CI_HOROVOD") != "none"
ON_GPU = DEVICE == "gpu"


@pytest.fixture(autouse=True, params=[DEVICE])
def device() -> None:
    """Put the device into each test's id, so that a pass on the CPU is not taken for the GPU's."""


def own_gpu(hvd: Any, framework: str, visible: int) -> int:
    """Return the index of this rank's GPU. `hvd` is None in a cell that has no Horovod."""
    if not visible:
        pytest.fail(
            f"no GPU is visible to {framework}, though one was leased: "
            "is it a CPU build, or one for another CUDA than the driver's?"
        )
    return int(hvd.local_rank() if hvd else os.environ["LOCAL_RANK"]) % visible


def release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", version)[:2]))
