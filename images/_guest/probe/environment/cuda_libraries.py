from __future__ import annotations
import ctypes
import os
import re
from pathlib import Path
from typing import Any, NamedTuple, Sequence
from ...frameworks import FRAMEWORKS
from ..binaries.elf import read_library
from ..binaries.linking import unresolved
DRIVER = re.compile(r"lib(cuda|nvidia-ml)\.so[.\d]*")
_CUDA = re.compile(
    r"/(lib(?:cu(?:dart|dnn|blas|fft|rand|solver|sparse|pti)|nccl|nvrtc|nvJitLink))(?:-\w{8})?\.so"
)
_LINK_MAP = 2
class CudaFindings(NamedTuple):
    faults: Sequence[str]
    lacks: Sequence[str]
    loaded: Sequence[str]
def inspect_cuda(name: str, module: Any) -> CudaFindings:
    framework = FRAMEWORKS[name]
    if not framework.has_cuda(module):
        return CudaFindings([f"this {name} was built without CUDA"], [], [])
    faults: list[str] = []
    lacks: list[str] = []
    for library, required in framework.cuda_libraries(module).items():
        if required:
            faults += _faults_in(name, module, library)
        elif _faults_in(name, module, library):
            lacks.append(library)
    refusal = None if faults else framework.cuda_refusal(module)
    loaded = sorted(set(_CUDA.findall(Path("/proc/self/maps").read_text())))
    return CudaFindings([refusal] if refusal else faults, lacks, loaded)
def _faults_in(name: str, module: Any, library: str) -> list[str]:
    try:
        FRAMEWORKS[name].open_library(module, library)
    except OSError as error:
        absent = re.search(r"(\S+): cannot open shared object file", str(error))
        if not absent:
            return [f"{name} cannot load {library}: {error}"]
        missing = [absent[1]]
        if Path(library).is_absolute():
            missing = unresolved(read_library(Path(library), symbols=False))[0] or missing
        return [f"{name} does not find {each}" for each in missing if not DRIVER.fullmatch(each)]
    actual = read_library(_file_of(library), symbols=False).soname
    if actual and _major(library) and _major(actual) not in (None, _major(library)):
        return [f"{name} asks for {library}, and gets {actual} under that name"]
    return []
def _major(library: str) -> str | None:
    match = re.search(r"\.so\.(\d+)", library)
    return match[1] if match else None
def _file_of(library: str) -> Path:
    handle = ctypes.c_void_p(ctypes.CDLL(library, os.RTLD_NOLOAD)._handle)
    entry = ctypes.POINTER(ctypes.c_char_p)()
    ctypes.CDLL("libdl.so.2").dlinfo(handle, _LINK_MAP, ctypes.byref(entry))
    return Path(os.fsdecode(entry[1]))
