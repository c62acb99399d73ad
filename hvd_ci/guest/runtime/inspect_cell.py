"""`runtime.inspect_cell ANSWER`: describe the cell that a runtime image is made from."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from . import compilers


def host_keys() -> list[str]:
    return sorted(map(str, Path("/etc/ssh").glob("ssh_host_*key")))


def main(arguments: list[str]) -> int:
    # One key can be built again, on a newer base. This file ends each build.
    built = (Path(sys.prefix).parent / "verified.json").stat().st_mtime
    names = sorted({path.name for path in compilers.find() if not compilers.is_wrapper(path.name)})
    answer = {"built": int(built), "host_keys": host_keys(), "compilers": names}
    Path(arguments[0]).write_text(json.dumps(answer))
    return 0
