from __future__ import annotations
import ctypes
from typing import Any
ORDER = 3
BOX = "MXNet"
ALWAYS_TICKED = False
EXTENSION = "mpi_lib"
RECORDED_AS = "mxnet"
PROVIDERS = r"mxnet(-.+)?"
LIBRARIES = r"libmxnet"
OWNERS = ((r"(mxnet|dmlc|nnvm|mshadow|mkldnn|dnnl)(::|_)|MX|NN", "libmxnet", "libmxnet.so"),)
def abi(mx: Any) -> int | None:
    stated = getattr(getattr(mx, "library", None), "compiled_with_gcc_cxx11_abi", None)
    return int(stated()) if stated else None
def allreduce(mx: Any, hvd: Any, values: list[float], **options: Any) -> Any:
    return hvd.allreduce(mx.nd.array(values), name="probe", **options).asnumpy().tolist()
def gpus(mx: Any) -> int:
    return int(mx.context.num_gpus())
def has_cuda(mx: Any) -> bool:
    return not hasattr(mx, "runtime") or bool(mx.runtime.Features().is_enabled("CUDA"))
def cuda_libraries(mx: Any) -> dict[str, bool]:
    return {}
def open_library(mx: Any, name: str) -> None:
    ctypes.CDLL(name)
def cuda_refusal(mx: Any) -> str | None:
    return None
