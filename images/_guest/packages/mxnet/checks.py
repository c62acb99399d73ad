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
    tensor = to_tensor(mx, values, "float32", None)
    return to_list(mx, hvd.allreduce(tensor, name="probe", **options))
def use_device(mx: Any, gpu: int | None) -> str:
    return "" if gpu is None else str(mx.gpu(gpu))
def to_tensor(mx: Any, values: Any, dtype: str, gpu: int | None) -> Any:
    return mx.nd.array(values, ctx=_context(mx, gpu), dtype=dtype)
def to_list(mx: Any, tensor: Any) -> list[Any]:
    return list(tensor.asnumpy().tolist())
def dtype_of(mx: Any, tensor: Any) -> str:
    return str(tensor.asnumpy().dtype.name)
def is_on(mx: Any, tensor: Any, gpu: int | None) -> bool:
    return bool(tensor.context == _context(mx, gpu))
def _context(mx: Any, gpu: int | None) -> Any:
    return mx.cpu() if gpu is None else mx.gpu(gpu)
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
