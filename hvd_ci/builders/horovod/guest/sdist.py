"""Have a checkout's setup.py make the source package, from which all else is built."""

from __future__ import annotations

import json
import shutil
import tempfile
from pathlib import Path

from ....guest.build import settings, tool_output
from ....guest.build.common import PYTHON, fetched_source, say, unpack
from . import setup_py
from .setup_py import SDIST


def _files(tree: Path) -> set[str]:
    return {str(path.relative_to(tree)) for path in tree.rglob("*") if path.is_file()}


def main(arguments: list[str]) -> int:
    say("making Horovod's source package")
    shutil.rmtree(SDIST, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        home, tree = Path(scratch), Path(scratch, "horovod")
        shutil.copytree(fetched_source("horovod"), tree)
        offered = _files(tree)
        command = ["setup.py", "--quiet", "sdist", "--formats=tar", f"--dist-dir={home / 'dist'}"]
        env = setup_py.environment(home, settings.resolved(arguments))
        setup_py.end_if_failed(*tool_output.watch([PYTHON, "-W", "ignore", *command], tree, env))
        made = list(home.glob("dist/*.tar"))
        if len(made) != 1:
            setup_py.fail("`python setup.py sdist` makes no source package")
        unpack(made[0], SDIST / "unpacked")
    (inner,) = (SDIST / "unpacked").iterdir()
    inner.rename(SDIST / "tree")
    left_out = sorted(offered - _files(SDIST / "tree"))
    if "CMakeLists.txt" in left_out:
        setup_py.fail_for_missing("CMakeLists.txt")
    (SDIST / "left-out.json").write_text(json.dumps(left_out))
    return 0
