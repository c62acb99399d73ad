"""Exported wheels under the system's own Python, with every dependency from the package index."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import PROJECT

pytestmark = pytest.mark.shipping

PYTHON = "/usr/bin/python3"
ALLREDUCE = """
import importlib, sys
framework = importlib.import_module(sys.argv[1])
hvd = importlib.import_module(f"horovod.{sys.argv[1]}")
hvd.init()
make = framework.tensor if sys.argv[1] == "torch" else framework.constant
total = hvd.allreduce(make([1.0, 10.0 ** hvd.rank()]), op=hvd.Sum)
print(f"rank {hvd.rank()} of {hvd.size()} has {total.numpy().tolist()}")
"""


def run(*argv, cwd=None, **env):
    done = subprocess.run(
        list(map(str, argv)), cwd=cwd, env={**os.environ, **env}, capture_output=True, text=True
    )
    done.said = done.stdout + done.stderr
    return done


def export(project, *selectors):
    command = ("export", "--untested", *selectors, "--format=wheel", "--to=wheels", "--json")
    done = run(sys.executable, "-m", "hvd_ci", *command, cwd=project)
    assert done.returncode == 0, done.said
    return [Path(row["artifact"]) for row in json.loads(done.stdout)], done.stderr


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """These two releases have wheels for Python 3.9 to 3.12."""
    project = tmp_path_factory.mktemp("project")
    version = run(PYTHON, "-c", "import sys; print('%d.%d' % sys.version_info[:2])").stdout.strip()
    (project / "matrix.yaml").write_text(
        f"baseline: {{python: '{version}', torch: 2.2.2, tensorflow: 2.16.2}}\n"
    )
    (wheel,), _ = export(project)
    venv = project / "venv"
    assert run(PYTHON, "-m", "venv", venv).returncode == 0
    index = f"--extra-index-url={(project / 'wheels/simple').as_uri()}"
    pip = (venv / "bin/pip", "install", "--no-compile", "--no-cache-dir", "--only-binary=horovod")
    done = run(*pip, index, "horovod")
    assert done.returncode == 0, done.said
    yield wheel, venv, (*pip, index)
    shutil.rmtree(venv)


@pytest.mark.parametrize("framework", ["torch", "tensorflow"])
def test_plain_pip_gives_a_two_rank_allreduce(installed, framework, tmp_path):
    _, venv, _ = installed
    (tmp_path / "sum.py").write_text(ALLREDUCE)
    command = ("-np", 2, "python", "sum.py", framework)
    done = run(venv / "bin/horovodrun", *command, cwd=tmp_path, PATH=f"{venv}/bin:/usr/bin:/bin")
    assert done.returncode == 0, done.said
    for rank in (0, 1):
        assert f"rank {rank} of 2 has [2.0, 11.0]" in done.said


def test_it_brings_the_frameworks_and_the_rules_pins_and_no_test_tool(installed):
    _, venv, _ = installed
    listed = json.loads(run(venv / "bin/pip", "list", "--format=json").stdout)
    versions = {each["name"].replace("_", "-"): each["version"] for each in listed}
    assert (versions["torch"], versions["tensorflow-cpu"]) == ("2.2.2", "2.16.2")
    assert versions["numpy"].startswith("1.") and not {"pytest", "tensorflow"} & set(versions)


def test_pip_refuses_another_framework(installed):
    *_, pip = installed
    done = run(*pip, "--dry-run", "horovod", "tensorflow-cpu==2.16.1")
    assert done.returncode == 1 and "depends on tensorflow-cpu==2.16.2" in done.said


def test_the_checker_runs_both_frameworks(installed):
    wheel, venv, _ = installed
    done = run(venv / "bin/python", wheel.with_name("check-wheel.pyz"), "--cpu")
    assert done.returncode == 0, done.said
    assert done.stdout.count("ok  fused allreduce of 200 tensors") == 2


def test_compiled_packages_are_exported_too(tmp_path):
    shutil.copytree(PROJECT / "examples/compiled/csrc", tmp_path / "csrc")
    (tmp_path / "matrix.yaml").write_text(
        "packages: {ops: {compile: {after: [torch]}}}\n"
        "baseline: {horovod: none, python: 3.8, torch: 1.8.1, ops: {path: csrc}, mpi4py: 3.1.4,\n"
        "           controller: openmpi}\n"
    )
    wheels, said = export(tmp_path)
    mpi4py, ops = sorted(wheel.name for wheel in wheels)
    assert mpi4py.startswith("mpi4py-3.1.4+openmpi.x") and "-cp38-cp38-linux_" in mpi4py
    assert "+torch.1.8.1.x" in ops and "-cp38-cp38-manylinux_" in ops
    assert "mpi4py needs libmpi.so.40 from the machine" in said
