"""The source package, made by a real setup.py and unpacked as the later steps do."""

import json
import shutil
import subprocess
import sys

import pytest

from hvd_ci.support.files import GUEST, write_atomically

# No setuptools is needed to write a tar where `sdist` would.
SETUP = """
import os, sys, tarfile
folder = sys.argv[-1].partition("=")[2]
os.makedirs(folder)
open("written.py", "w").close()
with tarfile.open(folder + "/horovod-1.tar", "w") as tar:
    for name in {packed!r}:
        tar.add(name, "horovod-1/" + name)
"""
EXTRACT = """
import json, pathlib
from hvd_ci.builders.horovod.guest import sdist
print(json.dumps(sdist.extract(pathlib.Path("home/horovod").resolve())))
"""
OFFERED = ["CMakeLists.txt", "horovod/a b.py", "horovod/é.h"]


def extract(root, packed, path):
    source = root / "build/fetched/horovod/source"
    for name in OFFERED:
        write_atomically(source / name, name)
    write_atomically(source / "setup.py", SETUP.format(packed=packed))
    (root / "python/bin").mkdir(parents=True)
    (root / "python/bin/python").symlink_to(sys.executable)
    step = [sys.executable, GUEST / "run.py", "builders.horovod.guest.sdist"]
    subprocess.run(step, cwd=root, check=True)
    assert not (source / "written.py").exists()
    env = {"PATH": path, "PYTHONPATH": str(GUEST.parents[1])}
    argv = [sys.executable, "-c", EXTRACT]
    return subprocess.run(argv, cwd=root, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("has_tar", [True, False])
def test_it_is_unpacked_and_what_it_lacks_is_listed(tmp_path, has_tar):
    path = shutil.which("tar").removesuffix("/tar") if has_tar else str(tmp_path)
    ended = extract(tmp_path, ["setup.py", "written.py", "CMakeLists.txt", "horovod/é.h"], path)
    assert json.loads(ended.stdout) == ["horovod/a b.py"]
    assert (tmp_path / "home/horovod/horovod/é.h").read_text() == "horovod/é.h"
    assert (tmp_path / "home/horovod/written.py").exists()


def test_one_without_cmakes_first_file_fails(tmp_path):
    ended = extract(tmp_path, ["setup.py"], str(tmp_path))
    assert ended.returncode == 1
    assert "[source-package]: the checkout has CMakeLists.txt" in ended.stderr
