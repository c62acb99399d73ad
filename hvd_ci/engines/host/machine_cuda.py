"""Find the machine's own CUDA toolkits, and hide them from a build.

A build has a fixed PATH and none of the user's variables, so it can find a toolkit only where
build tools look unasked.
"""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from hvd_ci.engines.protocol import Mount
from hvd_ci.support.files import make_folder

_TOOLKITS = (
    *(f"{folder}/{name}" for folder in ("usr/local", "opt") for name in ("cuda", "cuda-[0-9]*")),
    *("opt/nvidia/hpc_sdk", "usr/lib/cuda", "usr/lib/nvidia-cuda-toolkit"),
)
_PROGRAMS = ("nvcc", "ptxas", "nvlink", "fatbinary", "cudafe++")
# A distribution's package spreads these among the system's own files.
_TOOLS = (
    *(f"usr/{folder}/{name}" for folder in ("bin", "local/bin") for name in _PROGRAMS),
    *(f"usr/{f}/{name}" for f in ("include", "local/include") for name in ("cuda.h", "cuda_*.h")),
)
_LIBRARIES = ("usr/lib/*-linux-gnu/libcudart*", "usr/lib64/libcudart*", "usr/local/lib/libcudart*")
# Each entry of a folder that is shown without CUDA takes a mount and a file descriptor.
_MOST_ENTRIES = 200


def paths(libraries: bool = True, root: Path = Path("/")) -> list[Path]:
    """List CUDA's folders and files. An existing framework may need the `libraries` to load."""
    toolkits: tuple[str, ...] = _TOOLKITS
    if not libraries:
        toolkits = tuple(f"{each}/{part}" for each in _TOOLKITS for part in ("bin", "include"))
    patterns = (*toolkits, *_TOOLS, *(_LIBRARIES if libraries else ()))
    return sorted({path for pattern in patterns for path in root.glob(pattern) if path.exists()})


def hiding(hidden: Iterable[Path], scratch: Path, writable: Collection[Path]) -> list[Mount]:
    """Return mounts, in order, that hide these paths. `scratch` is an empty folder for them.

    torch takes an empty /usr/local/cuda for a toolkit, so the folder above is shown without it.
    Where that folder is large, or holds something that must stay `writable`, the path is emptied.
    """
    by_parent: dict[Path, set[str]] = {}
    for path in hidden:
        by_parent.setdefault(path.parent.resolve(), set()).add(path.name)
    written = [path.resolve() for path in (scratch, *writable)]
    mounts: list[Mount] = []
    # From the bottom up, since the view of a folder takes along what is mounted inside it.
    for number, parent in enumerate(sorted(by_parent, reverse=True)):
        view, names = make_folder(scratch / str(number)), by_parent[parent]
        entries = sorted(parent.iterdir())
        if len(entries) > _MOST_ENTRIES or any(path.is_relative_to(parent) for path in written):
            real = sorted({(parent / name).resolve() for name in names})
            mounts += [Mount(_empty(view / str(at), path), path) for at, path in enumerate(real)]
            continue
        for entry in (each for each in entries if each.name not in names):
            if entry.is_symlink():
                (view / entry.name).symlink_to(entry.readlink())
            else:
                mounts.append(Mount(entry, _empty(view / entry.name, entry)))
        mounts.append(Mount(view, parent))
    return mounts


def _empty(path: Path, like: Path) -> Path:
    if os.path.isdir(like):  # noqa: PTH112 - Path's raises if forbidden
        path.mkdir()
    else:
        path.touch()
    return path
