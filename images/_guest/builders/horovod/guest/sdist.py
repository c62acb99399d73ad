from __future__ import annotations
import json
import shutil
import tempfile
from pathlib import Path
from ....guest.build import settings, tool_output
from ....guest.build.common import PYTHON, fetched_source, run, say, unpack
from . import parts, setup_py
_FOLDER = setup_py.SOURCE / "sdist"
_ARCHIVE = _FOLDER / "sdist.tar"
_OFFERED = _FOLDER / "offered.json"
def extract(tree: Path) -> list[str]:
    outer = tree.with_name("unpacked")
    outer.mkdir(parents=True)
    if shutil.which("tar"):
        run(["tar", "--no-same-owner", "-xf", _ARCHIVE], cwd=outer)
    else:
        unpack(_ARCHIVE, outer)
    (inner,) = outer.iterdir()
    inner.rename(tree)
    left_out = sorted({*json.loads(_OFFERED.read_text())} - {*parts.files_in(tree)})
    if "CMakeLists.txt" in left_out:
        setup_py.fail_for_missing("CMakeLists.txt")
    return left_out
def main(arguments: list[str]) -> int:
    say("making Horovod's source package")
    shutil.rmtree(_FOLDER, ignore_errors=True)
    _FOLDER.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        home, tree = Path(scratch), Path(scratch, "horovod")
        run(["cp", "-RLp", fetched_source("horovod"), tree])
        _OFFERED.write_text(json.dumps(parts.files_in(tree)))
        command = ["setup.py", "--quiet", "sdist", "--formats=tar", f"--dist-dir={home / 'dist'}"]
        env = setup_py.environment(home, settings.resolved(arguments))
        setup_py.end_if_failed(*tool_output.watch([PYTHON, "-W", "ignore", *command], tree, env))
        made = list(home.glob("dist/*.tar"))
        if len(made) != 1:
            setup_py.fail("`python setup.py sdist` makes no source package")
        shutil.move(str(made[0]), _ARCHIVE)
    return 0
