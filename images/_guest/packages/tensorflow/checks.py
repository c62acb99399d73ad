from __future__ import annotations
import ctypes
import os
import re
from pathlib import Path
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
_CUDNN: dict[tuple[tuple[int, ...], tuple[int, ...]], tuple[int, int]] = {
    **{((2, minor), (10, 1)): (7, 6) for minor in (1, 2, 3)},
    **{((2, minor), (11, 2)): (8, 1) for minor in range(5, 12)},
    **{((2, minor), (11, 8)): (8, 6) for minor in (12, 13)},
    ((2, 14), (11, 8)): (8, 7),
    ((2, 15), (12, 2)): (8, 9),
    **{((2, minor), (12, 3)): (8, 9) for minor in (16, 17)},
}
_HEADERS = (
    "external/local_config_cuda/cuda/cuda",
    "third_party/gpus/cuda",
    "third_party/gpus/cudnn/include",
)
def abi(tf: Any) -> int | None:
    return int("-D_GLIBCXX_USE_CXX11_ABI=1" in tf.sysconfig.get_compile_flags())
def allreduce(tf: Any, hvd: Any, values: list[float], **options: Any) -> Any:
    total = hvd.allreduce(to_tensor(tf, values, "float32", None), **options)
    if tf.executing_eagerly():
        return to_list(tf, total)
    with tf.compat.v1.Session():
        return to_list(tf, total)
def enable_eager(tf: Any) -> None:
    tf.compat.v1.enable_eager_execution()
def use_device(tf: Any, gpu: int | None) -> str:
    config = tf.config.experimental
    visible = [] if gpu is None else [config.list_physical_devices("GPU")[gpu]]
    config.set_visible_devices(visible, "GPU")
    for device in visible:
        config.set_memory_growth(device, True)
    return "".join(device.name for device in visible)
def to_tensor(tf: Any, values: Any, dtype: str, gpu: int | None) -> Any:
    with tf.device("/CPU:0" if gpu is None else "/GPU:0"):
        return tf.identity(tf.cast(tf.constant(values, tf.float64), dtype))
def to_list(tf: Any, tensor: Any) -> list[Any]:
    array = tensor.numpy() if tf.executing_eagerly() else tensor.eval()
    return list(array.tolist())
def dtype_of(tf: Any, tensor: Any) -> str:
    return str(tensor.dtype.name)
def is_on(tf: Any, tensor: Any, gpu: int | None) -> bool:
    return ("CPU" if gpu is None else "GPU") in tensor.device
def gpus(tf: Any) -> int:
    return len(tf.config.experimental.list_physical_devices("GPU"))
def has_cuda(tf: Any) -> bool:
    return bool(tf.test.is_built_with_cuda())
def cuda_libraries(tf: Any) -> dict[str, bool]:
    config, release = _defines(tf, "cuda_config.h"), _numbers(tf.__version__)
    if not config:
        return {}
    def named(library: str, *keys: str) -> str:
        known = (config[f"TF_{key}_VERSION"] for key in keys if f"TF_{key}_VERSION" in config)
        return f"lib{library}.so.{next(known, '')}".rstrip(".")
    maths = ["cublas", "cufft", "cusolver", "cusparse"]
    maths += ["curand"] if release < (2, 14) else []
    required = [named("cudart", "CUDART", "CUDA"), named("cudnn", "CUDNN")]
    required += [named(each, each.upper(), "CUDA_LIB") for each in maths]
    required += [named("cublasLt", "CUBLAS")] if release >= (2, 4) else []
    return {**dict.fromkeys(required, True), named("cupti", "CUPTI", "CUDA"): False}
def open_library(tf: Any, name: str) -> None:
    try:
        tf.load_op_library(name)
    except tf.errors.OpError as error:
        raise OSError(error.message) from None
def cuda_refusal(tf: Any) -> str | None:
    config, header = _defines(tf, "cuda_config.h"), _defines(tf, "cudnn_version.h")
    if "CUDNN_MINOR" in header:
        built = int(header["CUDNN_MAJOR"]), int(header["CUDNN_MINOR"])
    else:
        key = (_numbers(tf.__version__), _numbers(config.get("TF_CUDA_VERSION", "")))
        built = _CUDNN.get(key, (0, 0))
    if _numbers(config.get("TF_CUDNN_VERSION", ""))[:1] != built[:1]:
        return None
    cudnn = ctypes.CDLL(f"libcudnn.so.{config['TF_CUDNN_VERSION']}", os.RTLD_NOLOAD)
    major, minor = ctypes.c_int(), ctypes.c_int()
    for part, value in enumerate((major, minor)):
        cudnn.cudnnGetProperty(part, ctypes.byref(value))
    if major.value == built[0] and minor.value >= built[1]:
        return None
    return (
        f"tensorflow was built with cuDNN {built[0]}.{built[1]}, "
        f"and refuses the {major.value}.{minor.value} that it gets"
    )
def _defines(tf: Any, header: str) -> dict[str, str]:
    include = Path(tf.sysconfig.get_include())
    paths = (include / folder / header for folder in _HEADERS)
    text = next((path.read_text("utf-8") for path in paths if path.is_file()), "")
    return dict(re.findall(r'^#define (\w+) +"?([\d.]+)"?$', text, re.MULTILINE))
def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
