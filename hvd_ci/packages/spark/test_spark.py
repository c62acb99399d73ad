"""Runs as one process: Spark starts the ranks."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import horovod.spark
import pyspark
import pytest

from hvd_ci.guest.suites.world import FRAMEWORKS, LAUNCHER, ON_GPU, RANKS, device  # noqa: F401 (device is a fixture)


def test_run(tmp_path: Path) -> None:
    if LAUNCHER == "mpi" and b"Open MPI" not in subprocess.check_output(["mpirun", "--version"]):
        pytest.skip("horovod.spark passes options that only Open MPI's mpirun knows")

    # Nested, so that it is pickled whole: Spark's workers cannot import this module.
    def task(framework: str, launcher: str, on_gpu: bool) -> Any:
        import importlib

        hvd = importlib.import_module(f"horovod.{framework}")
        hvd.init()
        value, gpu = [hvd.rank() + 1.0], hvd.local_rank()
        if framework == "torch":
            import torch

            place = f"cuda:{gpu % max(torch.cuda.device_count(), 1)}" if on_gpu else "cpu"
            mean = hvd.allreduce(torch.tensor(value, device=place)).item()
        elif framework == "mxnet":
            import mxnet as mx

            place = mx.gpu(gpu % max(mx.context.num_gpus(), 1)) if on_gpu else mx.cpu()
            mean = hvd.allreduce(mx.nd.array(value, ctx=place)).asscalar()
        else:
            import tensorflow as tf

            config = tf.compat.v1.ConfigProto()
            if on_gpu:
                visible = len(tf.config.experimental.list_physical_devices("GPU"))
                config.gpu_options.visible_device_list = str(gpu % max(visible, 1))
            with tf.Graph().as_default(), tf.device("/gpu:0" if on_gpu else "/cpu:0"):
                (mean,) = tf.compat.v1.Session(config=config).run(hvd.allreduce(tf.constant(value)))
        enabled = bool(getattr(hvd, f"{launcher}_enabled")())
        return hvd.rank(), hvd.size(), enabled, round(float(mean), 3)

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = pyspark.SparkConf().setMaster(f"local[{RANKS}]").setAppName("hvd-ci")
    settings.set("spark.ui.enabled", "false").set("spark.local.dir", str(tmp_path))
    framework = next(name for name in ("torch", "mxnet", "tensorflow") if name in FRAMEWORKS)
    with pyspark.SparkContext(conf=settings):
        results = horovod.spark.run(
            task,
            args=(framework, LAUNCHER, ON_GPU),
            num_proc=RANKS,
            start_timeout=300,
            # Otherwise Horovod looks for mpirun with no PATH.
            env={"PATH": os.environ["PATH"]},
            use_gloo=LAUNCHER == "gloo",
            use_mpi=LAUNCHER == "mpi",
        )

    assert results == [(rank, RANKS, True, (RANKS + 1) / 2) for rank in range(RANKS)]
