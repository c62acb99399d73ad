from __future__ import annotations
import re
import sys
from pathlib import Path
from typing import Mapping, NoReturn, Sequence
from . import leftout
from .common import ROOT, SOURCE
SDIST = SOURCE / "sdist"
_EXCEPTION = re.compile(r"^\s*((?:[\w.]*(?:Error|Exception)\b|error(?::| in )).*)", re.MULTILINE)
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
def what_failed(output: str) -> str:
    lines = re.findall(r'File "(?:<string>|(?:[^"]*/)?setup\.py)", line (\d+)', output)
    said = [text for text in _EXCEPTION.findall(output) if not re.match("error: Failed to b", text)]
    where = f"setup.py:{lines[-1]}" if lines else "setup.py"
    return f"{where}: {said[-1].strip() if said else 'it ended with an error'}"
def end_if_failed(code: int, output: str, left_out: Sequence[str] = ()) -> None:
    if code:
        leftout.end_if_missed(output, left_out)
        fail(what_failed(output))
