"""Horovod on Ray. These tests run as one process, since Ray starts the ranks."""

from __future__ import annotations

import os
import tempfile
from typing import Any

import ray
from horovod.ray import RayExecutor

from hvd_ci.guest.frameworks import FRAMEWORKS as CHECKS
from hvd_ci.guest.suites.world import FRAMEWORKS, ON_GPU, RANKS, device  # noqa: F401 (a fixture)

# Ray forks only to start programs, and on a busy machine gRPC's handler can hang in such a child.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")


def test_executor() -> None:
    # Nested, so that it is pickled whole: Ray's workers cannot import this module.
    def task(framework: str, checks: str) -> Any:
        import importlib
        import os
        import runpy

        hvd = importlib.import_module(f"horovod.{framework}")
        hvd.init()
        allreduce = runpy.run_path(checks)["allreduce"]
        mean = allreduce(importlib.import_module(framework), hvd, [hvd.rank() + 1.0])
        return os.getpid(), (hvd.rank(), hvd.size(), mean)

    framework = FRAMEWORKS[-1]
    ray.init(
        num_cpus=RANKS,
        num_gpus=len(os.environ["CUDA_VISIBLE_DEVICES"].split(",")) if ON_GPU else 0,
        include_dashboard=False,
        object_store_memory=100 * 2**20,
        # A container with no network has no other address, and a socket's path must be short.
        _node_ip_address="127.0.0.1",
        _temp_dir=tempfile.gettempdir(),
    )
    try:
        settings = RayExecutor.create_settings(timeout_s=300)
        executor = RayExecutor(settings, num_workers=RANKS, cpus_per_worker=1, use_gpu=ON_GPU)
        executor.start()
        checks = CHECKS[framework].allreduce.__code__.co_filename
        processes, results = zip(*executor.run(task, args=[framework, checks]))
        executor.shutdown()
    finally:
        ray.shutdown()
    assert len({*processes, os.getpid()}) == RANKS + 1
    assert sorted(results) == [(rank, RANKS, [(RANKS + 1) / 2]) for rank in range(RANKS)]
