"""Let the cell's Python find the libraries that its `conda` adds.

LD_LIBRARY_PATH would also put them in front of the system's own, for every program.
"""

from __future__ import annotations

import os

from .common import ROOT


def show_to_python(folder: str) -> None:
    for library in ROOT.glob(f"{folder}/lib/*.so*"):
        link = ROOT / "python/lib" / library.name
        if not os.path.lexists(link):
            link.symlink_to(f"../../{folder}/lib/{library.name}")


def main(arguments: list[str]) -> int:
    show_to_python("conda")
    return 0
