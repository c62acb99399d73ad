from __future__ import annotations
import sys
from pathlib import Path
from typing import Mapping, NoReturn, Sequence
from ....guest.build import tool_output
from ....guest.build.common import BUILD, ROOT
SOURCE = BUILD / "source"
def environment(home: Path, settings: Mapping[str, str]) -> dict[str, str]:
    return {
        "PATH": f"{home / 'bin'}:{ROOT / 'python/bin'}:/usr/bin:/bin",
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "PYTHONDONTWRITEBYTECODE": "1",
        **settings,
    }
def fail(detail: str) -> NoReturn:
    sys.exit(f"FAILED setup.py [setup-py]: {detail}")
def end_if_missed(output: str, left_out: Sequence[str]) -> None:
    path = tool_output.missed_file(output, left_out)
    if path:
        fail_for_missing(path)
def fail_for_missing(path: str) -> NoReturn:
    sys.exit(
        f"FAILED sdist [source-package]: the checkout has {path}, but its source package does not"
    )
def end_if_failed(code: int, output: str, left_out: Sequence[str] = ()) -> None:
    if code:
        end_if_missed(output, left_out)
        fail(tool_output.what_failed(output))
