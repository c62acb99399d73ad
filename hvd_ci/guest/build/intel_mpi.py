"""Give Intel's libfabric the folders of its own that it has in the older wheels.

Newer wheels leave it in python/lib. On LD_LIBRARY_PATH, that folder would put conda's OpenSSL and
ncurses in front of the system's own, for every program.
"""

from __future__ import annotations

import os
from pathlib import Path


def link_libfabric(libraries: Path) -> None:
    for pattern, name in (("libfabric.so*", "libfabric"), ("lib*-fi.so", "libfabric/prov")):
        folder = libraries / name
        folder.mkdir(exist_ok=True)
        for library in libraries.glob(pattern):
            if not os.path.lexists(folder / library.name):
                (folder / library.name).symlink_to(os.path.relpath(library, folder))
