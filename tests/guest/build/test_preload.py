import shutil
import subprocess
import sys

import pytest

from hvd_ci.support.files import GUEST

# As TensorFlow does, it makes its own copy of a symbol the one that later libraries get.
PROGRAM = """
import ctypes
ctypes.CDLL("libusurper.so", ctypes.RTLD_GLOBAL)
print(ctypes.CDLL(None).whose())
"""


@pytest.fixture
def python(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("no C compiler on PATH")
    for name, number in (("libusurper.so", 1), ("libproper.so.6", 2)):
        source = f"int whose(void) {{ return {number}; }}".encode()
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / name]
        subprocess.run(command, input=source, check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "python"], check=True)

    def run(*arguments):
        argv, env = [tmp_path / "python/bin/python", *arguments], {"LD_LIBRARY_PATH": tmp_path}
        return subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def test_it_comes_first_in_every_later_start_of_python(python):
    assert python("-c", PROGRAM).stdout == "1\n"
    assert python(GUEST / "run.py", "build.preload", "libm.so.6", "libproper.so.6").returncode == 0
    assert python("-I", "-c", PROGRAM).stdout == "2\n"


def test_a_library_that_is_not_there_stops_the_build(python):
    ended = python(GUEST / "run.py", "build.preload", "libabsent.so.1")
    assert ended.returncode == 1
    assert "`preload` names libabsent.so.1, which Python cannot load" in ended.stdout
    assert python("-c", "").stderr == ""
