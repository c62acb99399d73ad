from __future__ import annotations
import os
import re
from pathlib import Path
_CUDA_LIBRARY = re.compile(r"lib(cu(?!rl|ps|da\.)|nv(?!idia)|nccl).*\.so(\.\d+)+")
def link_cuda_libraries(root: Path, site: Path, folder: Path) -> None:
    found = [*sorted(site.glob("nvidia/*/lib/*")), *sorted(root.glob("conda/lib/*"))]
    folder.mkdir(parents=True, exist_ok=True)
    for library in (*found, root / "cuda/lib/libnccl.so.2"):
        link = folder / library.name
        if _CUDA_LIBRARY.fullmatch(library.name) and not os.path.lexists(link):
            link.symlink_to(os.path.relpath(library, folder))
def link_driver_stub(system: Path) -> None:
    stub, link = system / "local/cuda/lib64/stubs/libcuda.so", system / "lib/libcuda.so.1"
    if stub.exists() and not os.path.lexists(link):
        link.symlink_to(stub)
