"""Find and remove the C, C++, Fortran and CUDA compilers of an image."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path

_WRAPPER = r"(mpi|osh|shmem|orte)(cc|CC|cxx|c\+\+|f77|f90|fort)"
# With any target before the name and any version after it. cc1 and f951 are what gcc runs, and
# MPI's are only wrappers. CUDA's ptxas is not here: XLA and Triton need it to run.
_NAME = re.compile(
    r"(\w+(-\w+){2,3}-)?"
    r"(cc|c\+\+|gcc|g\+\+|gfortran|clang(\+\+)?|flang(-new)?|nvcc|nvc(\+\+)?|nvfortran|i[cf]x|icpx"
    rf"|cc1(plus)?|f951|{_WRAPPER})"
    r"(-[\d.]+)?"
)
_TREES = ("/bin", "/usr", "/opt")
# Shell completions and Python's packages hold files of such names that are something else.
_SKIPPED = {"share", "include", "site-packages", "dist-packages"}


def is_compiler(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def is_wrapper(name: str) -> bool:
    return bool(re.match(_WRAPPER, name))


def find() -> list[Path]:
    on_path = (os.path.realpath(folder) for folder in os.get_exec_path() if folder[:1] == "/")
    candidates: set[Path] = set()
    for tree in {*map(os.path.realpath, _TREES), *on_path, sys.base_prefix}:
        for parent, folders, files in os.walk(tree):
            folders[:] = set(folders) - _SKIPPED
            candidates.update(Path(parent, name) for name in filter(is_compiler, files))
    return sorted(path for path in candidates if os.access(path, os.X_OK))


def _owners(files: list[Path]) -> list[str]:
    """List the Debian packages that hold these files."""
    asked = ["dpkg-query", "--search", *map(str, files)]
    lines = subprocess.run(asked, capture_output=True, text=True, check=False).stdout.splitlines()
    heads = (line.partition(": ")[0] for line in lines if "diversion" not in line)
    return sorted({name for head in heads for name in head.split(", ")})


def remove() -> None:
    # A wrapper's package may also hold the MPI that runs, and nvcc's holds ptxas.
    whole = [path for path in find() if not is_wrapper(path.name) and path.name != "nvcc"]
    owners = _owners(whole) if whole else []
    if owners:
        # With no autoremove, since libgomp and the like may be here only through the compiler.
        subprocess.run(
            ["apt-get", "purge", "-y", "--allow-change-held-packages", *owners], check=True
        )
    # All are found first, since a link counts only while it leads somewhere.
    for path in find():
        path.unlink()
