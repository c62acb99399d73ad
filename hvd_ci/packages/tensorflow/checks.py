"""What the checks of Horovod's extension need to know about TensorFlow."""

from __future__ import annotations

from typing import Any

ORDER = 1
BOX = "TensorFlow"
ALWAYS_TICKED = False
EXTENSION = "mpi_lib"
RECORDED_AS = "tensorflow"
PROVIDERS = r"(tensorflow|tf-nightly)(-cpu|-gpu|-rocm|-aarch64|-cpu-aws)?"
LIBRARIES = r"libtensorflow"
OWNERS = (
    (r"xla::", "libtensorflow_cc", "TensorFlow's XLA library"),
    (r"(tensorflow|tsl|stream_executor|absl|google)::|TF_", "libtensorflow_fr", "TensorFlow"),
)


def abi(tf: Any) -> int | None:
    return int("-D_GLIBCXX_USE_CXX11_ABI=1" in tf.sysconfig.get_compile_flags())


def allreduce(tf: Any, hvd: Any, values: list[float], **options: Any) -> Any:
    total = hvd.allreduce(tf.constant(values), **options)
    if tf.executing_eagerly():
        return total.numpy().tolist()
    with tf.compat.v1.Session() as session:
        return session.run(total).tolist()


def gpus(tf: Any) -> int:
    return len(tf.config.experimental.list_physical_devices("GPU"))
