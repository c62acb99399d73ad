"""What a project declares, in real cells with no Horovod and no framework."""

import pytest

from hvd_ci.lock.locker import this_platform
from hvd_ci.lock.lockfile import lock_name, read_lock
from tests.lock.declared_projects import inside, repository, write

pytestmark = pytest.mark.real

PROJECT = """\
[build-system]
requires = ["setuptools", {to_build}]
build-backend = "setuptools.build_meta"
[project]
name = "{name}"
version = "1"
dependencies = {requires}
"""
ROOT = """\
[dependency-groups]
test = ["six"]
[tool.setuptools]
py-modules = ["app"]
[tool.uv]
exclude-dependencies = ["unwanted"]
workspace.members = ["member"]
sources = {{member = {{workspace = true}}, six = {{git = "{url}"}}}}
"""
CHECK = """\
import os, subprocess, sys

import app, member, six
from mpi4py import MPI

assert six.FORKED and MPI.COMM_WORLD.allreduce(1) == 2
# This is how a test starts MPI afresh.
alone = "from mpi4py import MPI; assert MPI.COMM_WORLD.size == 1"
subprocess.run([sys.executable, "-c", alone], env={"PATH": os.environ["PATH"]}, check=True)
"""


def package(name, requires=(), to_build="", code=""):
    described = PROJECT.format(name=name, requires=[*requires], to_build=to_build)
    return {"pyproject.toml": described, f"{name}.py": code}


def test_a_compiled_project_gets_its_fork_its_member_and_mpi4pys_wheel(project):
    url = repository(project, package("six", code="FORKED = True"), f"{project.root.name}-six")
    files = package("app", ["member", "unwanted"], '"mpi4py"') | inside(
        "member", package("member", ["mpi4py"])
    )
    files["pyproject.toml"] += ROOT.format(url=url)
    files["setup.py"] = "import mpi4py, setuptools\nmpi4py.get_include()\nsetuptools.setup()"
    write(project, {**files, "checks/check.py": CHECK})
    project.matrix("""
        packages: {app: {compile: {after: [mpi, mpi4py]}}}
        baseline: {horovod: none, python: "3.12", controller: openmpi, app: {path: .},
                   pip: [--group test]}
        suites: [{name: both, run: python checks/check.py, ranks: 2}]
    """)
    project.hvd_ci("test")
    lock = read_lock(project.images / "test-cpu-openmpi-py3_12" / lock_name(this_platform()))
    assert lock.sources.keys() == {"app", "folder-member", "git-six"}
    assert [each.file[-4:] for each in lock.packages if each.name == "mpi4py"] == [".whl"]
