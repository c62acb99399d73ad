"""Where Python.h finds what it includes and the toolchain's sysroot lacks."""

from __future__ import annotations

import sys
from pathlib import Path


def header_flags(work: Path) -> list[str]:
    """A Linux distribution's Python has its pyconfig.h in the first folder.

    Before 3.9, Python.h includes crypt.h and uses nothing from it. Only some builds of Python bring
    that file, so an empty one comes last.
    """
    spare = work / "spare-headers"
    spare.mkdir(exist_ok=True)
    (spare / "crypt.h").touch()
    return ["-idirafter", f"{sys.base_prefix}/include", "-idirafter", str(spare)]
