from __future__ import annotations
import sys
from pathlib import Path
def header_flags(work: Path) -> list[str]:
    spare = work / "spare-headers"
    spare.mkdir(exist_ok=True)
    (spare / "crypt.h").touch()
    return ["-idirafter", f"{sys.base_prefix}/include", "-idirafter", str(spare)]
