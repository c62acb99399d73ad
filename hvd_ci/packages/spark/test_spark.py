"""Horovod on Spark. These tests run as one process, since Spark starts the ranks."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import horovod.spark
import pyspark
import pytest

from hvd_ci.guest.frameworks import FRAMEWORKS as CHECKS
from hvd_ci.guest.suites.world import FRAMEWORKS, LAUNCHER, ON_GPU, RANKS, device  # noqa: F401 (device is a fixture)


def test_run(tmp_path: Path) -> None:
    if LAUNCHER == "mpi" and b"Open MPI" not in subprocess.check_output(["mpirun", "--version"]):
        pytest.skip("horovod.spark passes options that only Open MPI's mpirun knows")

    # Nested, so that it is pickled whole: Spark's workers cannot import this module.
    def task(framework: str, checks: str, launcher: str, on_gpu: bool) -> Any:
        import importlib
        import runpy
        import types

        adapter = types.SimpleNamespace(**runpy.run_path(checks))
        module = importlib.import_module(framework)
        if hasattr(adapter, "enable_eager"):
            adapter.enable_eager(module)
        hvd = importlib.import_module(f"horovod.{framework}")
        hvd.init()
        gpu = hvd.local_rank() % max(adapter.gpus(module), 1) if on_gpu else None
        adapter.use_device(module, gpu)
        tensor = adapter.to_tensor(module, [hvd.rank() + 1.0], "float32", gpu)
        (mean,) = adapter.to_list(module, hvd.allreduce(tensor))
        enabled = bool(getattr(hvd, f"{launcher}_enabled")())
        return hvd.rank(), hvd.size(), enabled, round(float(mean), 3)

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = pyspark.SparkConf().setMaster(f"local[{RANKS}]").setAppName("hvd-ci")
    settings.set("spark.ui.enabled", "false").set("spark.local.dir", str(tmp_path))
    framework = next(name for name in ("torch", "mxnet", "tensorflow") if name in FRAMEWORKS)
    checks = CHECKS[framework].allreduce.__code__.co_filename
    with pyspark.SparkContext(conf=settings):
        results = horovod.spark.run(
            task,
            args=(framework, checks, LAUNCHER, ON_GPU),
            num_proc=RANKS,
            start_timeout=300,
            # Otherwise Horovod looks for mpirun with no PATH.
            env={"PATH": os.environ["PATH"]},
            use_gloo=LAUNCHER == "gloo",
            use_mpi=LAUNCHER == "mpi",
        )

    assert results == [(rank, RANKS, True, (RANKS + 1) / 2) for rank in range(RANKS)]
