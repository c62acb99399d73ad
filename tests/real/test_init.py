"""`init` on projects that setuptools builds, with the real index and conda-forge."""

import os
import subprocess
import sys

import pytest
from uv import find_uv_bin

from hvd_ci.matrix.load import load_matrix
from tests.real.conftest import RealProject
from tests.real.test_compiled import SOURCE

pytestmark = pytest.mark.real


@pytest.fixture
def project(tmp_path):
    return RealProject(tmp_path)


def run(project, *command):
    env = {**os.environ, "HVD_CI_ENGINE": "host"}
    return subprocess.check_output(command, cwd=project.root, env=env, text=True)


def init(project):
    run(project, sys.executable, "-m", "hvd_ci", "init")
    return load_matrix(project.root)


def test_an_mpi_project_is_green_and_still_builds_by_itself(project, tmp_path_factory):
    project.write(
        "pyproject.toml",
        """
        project = {name = "demo", version = "1", dependencies = ["mpi4py"]}
        dependency-groups = {dev = ["six"]}
        """,
    )
    project.write("demo/__init__.py", "")
    project.write("tests/test_a.py", "def test_a(): import demo, six; from mpi4py import MPI")
    run(project, "git", "init", "-q")

    cell = init(project).baseline
    run(project, "git", "add", "-A")
    counts = project.hvd_ci("test", "--locked", "--suite", "tests")["tests"]

    assert (cell.horovod, cell.frameworks) == (None, ())
    assert counts["passed"] == counts["total"] == 1
    assert len(run(project, "git", "status", "--porcelain").splitlines()) == 3 + 4
    # setuptools refuses a project in which it discovers two top-level packages.
    run(project, find_uv_bin(), "build", "--wheel", "-o", tmp_path_factory.mktemp("wheel"))


def test_an_extension_is_compiled_after_what_its_setup_py_imports(project):
    project.write(
        "setup.py",
        """
        import six
        from setuptools import Extension, setup
        setup(name="op".lower(), version="1", install_requires=["six"],
              ext_modules=[Extension("op", ["op.c"])])
        """,
    )
    project.write("op.c", SOURCE.format(name="op", value=7, declared=""))
    project.write(
        "tests/test_a.py",
        """
        import op, os, six
        def test_value(): assert op.value() == 7
        def test_its_requirements_have_bytecode(): assert os.path.exists(six.__cached__)
        """,
    )

    matrix = init(project)

    assert set(matrix.catalog.kinds["op"].compile.after) == {"six"}
    assert project.hvd_ci("test", "--locked")["tests"]["passed"] == 2


@pytest.mark.parametrize(("kind", "device"), [("Cpp", "cpu"), ("CUDA", "gpu")])
def test_a_torch_extension_locks(project, kind, device):
    project.write(
        "setup.py",
        f"""
        from setuptools import setup
        from torch.utils.cpp_extension import {kind}Extension
        setup(name="op", version="1", ext_modules=[{kind}Extension("op", ["op.cpp"])])
        """,
    )
    project.write("op.cpp", "")
    project.write("requirements.txt", "torch==1.8.1")
    project.write(".python-version", "3.8")

    matrix = init(project)

    assert set(matrix.catalog.kinds["op"].compile.after) == {"torch"}
    assert matrix.baseline.device == device
    assert [each["status"] for each in project.hvd_ci("lock", "--check")] == ["current"]
