"""Unpack the files that a cell's variables name."""

from __future__ import annotations

import json
import os
import re
import shutil

from .common import BUILD, ROOT, say, unpack
from .settings import INDEX, INPUTS, ROOT_MARK


def main(arguments: list[str]) -> int:
    say("unpacking the files that `env` names")
    kept = ROOT / "inputs"
    for folder in (INPUTS, kept):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    unpack(BUILD / "context/inputs.tar", INPUTS)
    for name in [*json.loads((INPUTS / INDEX).read_text())["marked"], INDEX]:
        path = INPUTS / name
        path.write_bytes(path.read_bytes().replace(ROOT_MARK.encode(), os.fsencode(ROOT)))
    # An extension that is linked against one of these needs it in the image.
    for path in INPUTS.rglob("*.so*"):
        if path.is_file() and re.search(r"\.so(\.\d+)*$", path.name):
            target = kept / path.relative_to(INPUTS)
            target.parent.mkdir(parents=True, exist_ok=True)
            os.link(path, target)
    return 0
