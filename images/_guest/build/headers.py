from __future__ import annotations
import os
import sys
from pathlib import Path
_SETTLED = 1_000_000_000
def settle_dates(folder: Path) -> None:
    for path in folder.rglob("*.h"):
        if not path.is_symlink() and path.stat().st_mtime != _SETTLED:
            os.utime(path, (_SETTLED, _SETTLED))
def header_flags(work: Path) -> list[str]:
    spare = work / "spare-headers"
    spare.mkdir(exist_ok=True)
    (spare / "crypt.h").touch()
    return ["-idirafter", f"{sys.base_prefix}/include", "-idirafter", str(spare)]
