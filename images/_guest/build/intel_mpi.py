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
