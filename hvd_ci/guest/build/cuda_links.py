"""Put CUDA's libraries where a framework looks for them, with no LD_LIBRARY_PATH."""

from __future__ import annotations

import os
import re
from pathlib import Path

_CUDA_LIBRARY = re.compile(r"lib(cu(?!rl|ps|da\.)|nv(?!idia)|nccl).*\.so(\.\d+)+")


def link_cuda_libraries(root: Path, site: Path, folder: Path) -> None:
    """Link one library of each name. A wheel's wins, since torch loads that anyway."""
    found = [*sorted(site.glob("nvidia/*/lib/*")), *sorted(root.glob("conda/lib/*"))]
    folder.mkdir(parents=True, exist_ok=True)
    # The toolkit's layer comes later. The loader passes over a link that leads nowhere.
    for library in (*found, root / "cuda/lib/libnccl.so.2"):
        link = folder / library.name
        if _CUDA_LIBRARY.fullmatch(library.name) and not os.path.lexists(link):
            link.symlink_to(os.path.relpath(library, folder))


def link_driver_stub(system: Path) -> None:
    """Link the toolkit's stub of the driver where the loader looks after a real driver."""
    stub, link = system / "local/cuda/lib64/stubs/libcuda.so", system / "lib/libcuda.so.1"
    if stub.exists() and not os.path.lexists(link):
        link.symlink_to(stub)
