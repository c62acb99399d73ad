from __future__ import annotations
import subprocess
import sys
import sysconfig
from pathlib import Path
from .common import say
FILE = "00-hvd-ci-preload.pth"
def loading_line(library: str) -> str:
    return f"import _ctypes, os; _ctypes.dlopen({library!a}, os.RTLD_GLOBAL)"
def main(arguments: list[str]) -> int:
    for library in arguments:
        tried = subprocess.run([sys.executable, "-c", loading_line(library)], capture_output=True)
        if tried.returncode:
            why = tried.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            say(f"error: a rule's `preload` names {library}, which Python cannot load: {why}")
            return 1
    path = Path(sysconfig.get_paths()["purelib"], FILE)
    path.write_text("".join(f"{loading_line(library)}\n" for library in arguments))
    return 0
