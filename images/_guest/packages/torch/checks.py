from __future__ import annotations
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
    return hvd.allreduce(torch.tensor(values), name="probe", **options).tolist()
def gpus(torch: Any) -> int:
    return int(torch.cuda.device_count()) if torch.cuda.is_available() else 0
