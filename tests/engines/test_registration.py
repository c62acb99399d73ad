"""One new file in a copy of the package is a whole engine."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hvd_ci

TINY = """
import os, sys
from hvd_ci.engines.registration import DoctorCheck, Registration
from hvd_ci.support.errors import Unavailable

def connect():
    from hvd_ci.engines.host.engine import HostEngine

    if os.environ.get("TINY_IS_DOWN"):
        raise Unavailable("tiny is down")
    return type("Tiny", (HostEngine,), {"name": "tiny"})()

def examine(asked_for):
    yield DoctorCheck("tiny", "missing" if asked_for else "limited", "too small")

ENGINE = Registration("tiny", connect, examine, lambda: sys.executable)
"""


@pytest.fixture
def python(tmp_path):
    shutil.copytree(Path(hvd_ci.__file__).parent, tmp_path / "hvd_ci")
    (tmp_path / "hvd_ci/engines/tiny.py").write_text(TINY)
    own = {"HVD_CI_CACHE": str(tmp_path / "cache"), "DOCKER_HOST": f"unix://{tmp_path}/none.sock"}

    def run(*arguments, **more):
        env = {**os.environ, **own, "PYTHONPATH": str(tmp_path), **more}
        argv = [sys.executable, *arguments]
        return subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def test_the_option_offers_it(python):
    assert "|tiny|host]" in python("-m", "hvd_ci", "build", "--help").stdout
    refused = python("-m", "hvd_ci", "build", "--engine", "huge")
    assert refused.returncode == 2
    assert "'tiny', 'host'" in refused.stderr


def test_auto_tries_it_before_the_host(python):
    script = "from hvd_ci.engines.choose import choose_engine; choose_engine()"
    assert python("-c", script).stderr.startswith("engine: tiny (no Docker engine answers")
    said = python("-c", script, TINY_IS_DOWN="1").stderr
    assert said.startswith("engine: host (no Docker engine answers")
    assert said.endswith("; tiny is down)\n")


def test_doctor_examines_it(python):
    script = """
import json
from hvd_ci.cli import doctor
doctor._indexes = list
names = ("auto", "tiny", "host")
print(json.dumps([[f.status for f in doctor.examine(n) if f.check == "tiny"] for n in names]))
"""
    assert json.loads(python("-c", script).stdout) == [["limited"], ["missing"], []]


def test_the_shared_tests_hold_it_to_the_promises(python, tmp_path):
    shutil.copy(Path(__file__).with_name("test_running.py"), tmp_path)
    shutil.copy(Path(__file__).parent.parent / "projects.py", tmp_path / "conftest.py")
    ran = python("-m", "pytest", "-v", "test_running.py", "-k", "tiny and exit_code")
    assert "test_output_exit_code_folder_and_environment[tiny] PASSED" in ran.stdout
