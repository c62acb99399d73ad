"""What the compiler needs of the headers of Python and its packages."""

from __future__ import annotations

import os
import sys
from pathlib import Path

_SETTLED = 1_000_000_000


def settle_dates(folder: Path) -> None:
    """To gcc's `#pragma once`, two headers with the same text and date are one, and torch has such.

    With the dates of their unpacking, the same source would miss in ccache by chance.
    """
    for path in folder.rglob("*.h"):
        if not path.is_symlink() and path.stat().st_mtime != _SETTLED:
            os.utime(path, (_SETTLED, _SETTLED))


def header_flags(work: Path) -> list[str]:
    """A Linux distribution's Python has its pyconfig.h in the first folder.

    Before 3.9, Python.h includes crypt.h and uses nothing from it. Only some builds of Python bring
    that file, so an empty one comes last.
    """
    spare = work / "spare-headers"
    spare.mkdir(exist_ok=True)
    (spare / "crypt.h").touch()
    return ["-idirafter", f"{sys.base_prefix}/include", "-idirafter", str(spare)]
