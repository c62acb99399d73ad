"""Have a checkout's setup.py make the source package, from which all else is built."""

from __future__ import annotations

import json
import shutil
import tempfile
from pathlib import Path

from . import leftout, settings, setuppy
from .common import PYTHON, SOURCE, say, unpack
from .setuppy import SDIST


def _files(tree: Path) -> set[str]:
    return {str(path.relative_to(tree)) for path in tree.rglob("*") if path.is_file()}


def main(arguments: list[str]) -> int:
    say("making Horovod's source package")
    shutil.rmtree(SDIST, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        home, tree = Path(scratch), Path(scratch, "horovod")
        shutil.copytree(SOURCE / "checkout", tree)
        offered = _files(tree)
        command = ["setup.py", "--quiet", "sdist", "--formats=tar", f"--dist-dir={home / 'dist'}"]
        env = setuppy.environment(home, settings.resolved(arguments))
        setuppy.end_if_failed(*leftout.watch([PYTHON, "-W", "ignore", *command], tree, env))
        made = list(home.glob("dist/*.tar"))
        if len(made) != 1:
            setuppy.fail("`python setup.py sdist` makes no source package")
        unpack(made[0], SDIST / "unpacked")
    (inner,) = (SDIST / "unpacked").iterdir()
    inner.rename(SDIST / "tree")
    left_out = sorted(offered - _files(SDIST / "tree"))
    if "CMakeLists.txt" in left_out:
        leftout.end("CMakeLists.txt")
    (SDIST / "left-out.json").write_text(json.dumps(left_out))
    return 0
