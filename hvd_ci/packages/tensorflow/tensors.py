"""TensorFlow's tensors, for the checker that travels with a wheel. A `gpu` of None is the CPU."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

VERSION = str(tf.__version__)
_CONFIG = tf.config.experimental

tf.compat.v1.enable_eager_execution()


def gpus() -> int:
    return len(_CONFIG.list_physical_devices("GPU"))


def use(gpu: int | None) -> str:
    """Make it the only one that this process sees, and return its name."""
    own = [] if gpu is None else [_CONFIG.list_physical_devices("GPU")[gpu]]
    _CONFIG.set_visible_devices(own, "GPU")
    for device in own:
        _CONFIG.set_memory_growth(device, True)
    return "".join(device.name for device in own)


def make(values: list[float], gpu: int | None) -> Any:
    with tf.device("/CPU:0" if gpu is None else "/GPU:0"):
        return tf.identity(tf.constant(values))


def read(tensor: Any) -> Any:
    return tensor.numpy().tolist()


def is_on_gpu(tensor: Any) -> bool:
    return "GPU" in tensor.device
