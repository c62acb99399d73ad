"""Put Horovod's Python and its compiled extensions into one wheel, and install that."""

from __future__ import annotations

import json
import os
import shutil
import sysconfig
import tempfile
from pathlib import Path

from .common import BUILD, PYTHON, ROOT, SOURCE, UV, open_to_group, run, say


def main(arguments: list[str]) -> int:
    say(f"packaging Horovod with {', '.join(arguments)}")
    with tempfile.TemporaryDirectory() as scratch:
        tree, library = Path(scratch, "horovod"), Path(scratch, "lib")
        shutil.copytree(SOURCE / "package", tree)
        metadata = {}
        for name in arguments:
            built = BUILD / "extensions" / name / "files"
            metadata.update(json.loads((built / "horovod/metadata.json").read_text()))
            for path in built.rglob("*.so"):
                target = library / path.relative_to(built)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, target)
        (library / "horovod/metadata.json").write_text(json.dumps(metadata, indent=0))

        # setup.py packs whatever is in its build folder; `true` stands where it would call CMake.
        env = {**os.environ, "HOROVOD_CMAKE": "true", "HOME": scratch}
        setup = ["setup.py", "--quiet", "build", "--build-lib", str(library), "bdist_wheel"]
        run([PYTHON, "-W", "ignore", *setup], cwd=tree, env=env)
        (wheel,) = (tree / "dist").iterdir()
        install = ["pip", "install", "--no-config", "--no-cache", "--no-deps", "--no-index"]
        install += ["--python", str(PYTHON), "--find-links", str(wheel.parent)]
        run([UV, *install, "horovod"])

    installed = Path(sysconfig.get_paths()["platlib"], "horovod")
    run([PYTHON, "-W", "ignore", "-m", "compileall", "-q", installed])
    for record in (BUILD / "records").iterdir():
        shutil.copyfile(record, ROOT / record.name)
    open_to_group(PYTHON.parent.parent)
    return 0
