"""Install a package that was built from its source."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from pathlib import Path

from ..distributions import PREBUILT
from .common import BUILD, PYTHON, ROOT, UV, open_to_group, run, say
from .libraries import show_to_python
from .settings import ROOT_MARK


def main(arguments: list[str]) -> int:
    (name,) = arguments
    built = BUILD / "extensions" / name
    say(f"installing {name}")
    account = json.loads((built / "account.json").read_text())
    if any(built.glob(f"wheel/*.dist-info/{PREBUILT}")):
        # Such a wheel was linked against no MPI of ours, and looks for one beside Python.
        show_to_python("mpi")
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "wheel")
        shutil.copytree(built / "wheel", tree)
        for marked in account["marked"]:
            path = tree / marked
            path.write_bytes(path.read_bytes().replace(ROOT_MARK.encode(), os.fsencode(ROOT)))
        run([PYTHON, "-I", "-W", "ignore", "-m", "wheel", "pack", "--dest-dir", scratch, tree])
        install = ["pip", "install", "--no-config", "--no-cache", "--no-deps", "--no-index"]
        run([UV, *install, "--reinstall", "--python", PYTHON, *Path(scratch).glob("*.whl")])
    open_to_group(PYTHON.parent.parent)
    return 0
