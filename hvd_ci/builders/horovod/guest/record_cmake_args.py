"""Learn what a checkout's setup.py gives CMake for one extension: the files and the arguments.

Neither changes with an edit to Horovod's Python, so Docker does not compile again after one.
"""

from __future__ import annotations

import json
import shutil
import tempfile
from pathlib import Path, PurePosixPath

from ....guest.build import settings
from ....guest.build.common import say
from . import parts, wheel
from .setup_py import SOURCE


def main(arguments: list[str]) -> int:
    name, *pairs = arguments
    say("asking setup.py how to run CMake")
    out = SOURCE / f"for-{name}"
    shutil.rmtree(out, ignore_errors=True)
    with tempfile.TemporaryDirectory() as home:
        built = wheel.build(Path(home), settings.resolved(pairs), copy_to=out / "native")
    (out / "request.json").write_text(json.dumps({"settings": pairs, "request": built.request}))
    left_out = [path for path in built.left_out if parts.is_native(PurePosixPath(path))]
    (out / "left-out.json").write_text(json.dumps(left_out))
    return 0
