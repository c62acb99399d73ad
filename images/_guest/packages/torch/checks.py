from __future__ import annotations
import ctypes
from pathlib import Path
from typing import Any
ORDER = 2
BOX = "PyTorch"
ALWAYS_TICKED = True
EXTENSION = "mpi_lib_v2"
RECORDED_AS = "pytorch"
PROVIDERS = r"torch(-nightly)?"
LIBRARIES = r"libc10|libtorch"
OWNERS = (
    (r"c10::cuda::", "libc10_cuda", "libc10_cuda.so"),
    (r"at::cuda::|THC", "libtorch_cuda", "libtorch_cuda.so"),
    (r"c10::|caffe2::", "libc10.", "libc10.so"),
    (r"pybind11::|THP", "libtorch_python", "libtorch_python.so"),
    (r"at::|torch::|TH[A-Z]", "libtorch_cpu", "libtorch_cpu.so"),
)
def abi(torch: Any) -> int | None:
    return int(torch.compiled_with_cxx11_abi())
def allreduce(torch: Any, hvd: Any, values: list[float], **options: Any) -> Any:
    tensor = to_tensor(torch, values, "float32", None)
    return to_list(torch, hvd.allreduce(tensor, name="probe", **options))
def use_device(torch: Any, gpu: int | None) -> str:
    if gpu is None:
        return ""
    torch.cuda.set_device(gpu)
    return str(torch.cuda.get_device_name(gpu))
def to_tensor(torch: Any, values: Any, dtype: str, gpu: int | None) -> Any:
    return torch.tensor(values, dtype=torch.float64).to(_device(torch, gpu), getattr(torch, dtype))
def to_list(torch: Any, tensor: Any) -> list[Any]:
    return list(tensor.double().tolist())
def dtype_of(torch: Any, tensor: Any) -> str:
    return str(tensor.dtype).rpartition(".")[2]
def is_on(torch: Any, tensor: Any, gpu: int | None) -> bool:
    return bool(tensor.device == _device(torch, gpu))
def _device(torch: Any, gpu: int | None) -> Any:
    return torch.device("cpu" if gpu is None else f"cuda:{gpu}")
def gpus(torch: Any) -> int:
    return int(torch.cuda.device_count()) if torch.cuda.is_available() else 0
def has_cuda(torch: Any) -> bool:
    return bool(torch.version.cuda)
def cuda_libraries(torch: Any) -> dict[str, bool]:
    folder = Path(torch.__file__).parent / "lib"
    late = (folder / name for name in ("libcaffe2_nvrtc.so", "libtorch_cuda_linalg.so"))
    return {str(path): True for path in late if path.exists()}
def open_library(torch: Any, name: str) -> None:
    ctypes.CDLL(name)
def cuda_refusal(torch: Any) -> str | None:
    try:
        torch.backends.cudnn.version()
    except RuntimeError as error:
        return f"torch refuses its cuDNN: {str(error).partition('. ')[0]}"
    return None
