"""Each controller across two nodes that have no ssh."""

import shutil

import pytest

pytestmark = pytest.mark.slurm

HOSTS = "suites: [{builtin: hosts}]\n"
MPI4PY = "baseline: {python: 3.11, horovod: none, pip: [mpi4py], controller: %s}\n"
TORCH = "baseline: {python: 3.8, torch: 1.8.1, horovod: %s, controller: %s}\n"


def passed_in(report):
    (cell,) = report["cells"]
    assert set(cell["outcomes"]) == {"passed"}
    return cell["outcomes"]["passed"]


@pytest.mark.parametrize("controller", ["openmpi", "mpich"])
def test_mpi4py_on_two_nodes(project, controller):
    project.build(MPI4PY % controller + HOSTS)
    assert len(passed_in(project.test())["builtin.test_hosts"]) == 4
    assert "==> on n1" in project.logs and "==> on n2" in project.logs


@pytest.mark.parametrize(
    ("horovod", "controller"),
    [("0.28.1", "gloo"), ("0.28.1", "openmpi"), ("0.28.1", "mpich"), ("none", "gloo")],
)
def test_torch_on_two_nodes(project, horovod, controller):
    project.build(TORCH % (horovod, controller) + HOSTS)
    passed = passed_in(project.test())
    assert len(passed["builtin.test_hosts"]) == 4
    assert ("builtin.test_torch_elastic" in passed) == (controller == "gloo" and horovod != "none")


@pytest.mark.parametrize("controller", ["openmpi", "mpich"])
def test_each_node_imports_the_installed_project(project, controller):
    project.write("setup.py", "import setuptools\nsetuptools.setup(name='a', py_modules=['mine'])")
    project.write("mine.py", "")
    project.write("test_it.py", "import mine\ndef test_it(): assert 'site-pack' in mine.__file__")
    suites = "suites: [{name: unit, pytest: [test_it.py], hosts: 2, timeout: 60}]"
    project.build((MPI4PY % controller).replace("[mpi4py]", "[mpi4py, .]") + suites)
    assert project.test()["tests"]["passed"] == 1


def test_with_the_wrong_pmi_the_run_is_red_though_every_test_would_pass(project):
    """MPICH's ranks, under a launcher that hands them no PMI of theirs."""
    project.write(
        "mpirun", '#!/bin/bash\nexec mpiexec "${@:1:7}" env -u PMI_FD -u PMI_PORT "${@:8}"\n'
    )
    project.write("test_it.py", "from mpi4py import MPI\ndef test_it(): MPI.COMM_WORLD.barrier()")
    (project.root / "mpirun").chmod(0o755)
    suite = "suites: [{name: unit, pytest: [test_it.py], ranks: 2, hosts: 2, setup: '%s'}]"
    project.build(MPI4PY % "mpich" + suite % "true")
    assert project.test()["tests"]["passed"] == 1

    project.build(MPI4PY % "mpich" + suite % "PATH=$PWD:$PATH")
    project.test(expect=1)
    assert "MPI gave this rank a world of 1" in project.logs


@pytest.mark.engine
@pytest.mark.skipif(not shutil.which("apptainer"), reason="no apptainer on PATH")
def test_a_cell_that_needs_a_container_runs_as_a_sif(project):
    project.engine = "docker"
    project.build(
        "baseline: {python: 3.11, horovod: none, pip: [mpi4py], controller: mpich, apt: [bc]}\n"
        "suites:\n- {builtin: hosts}\n"
        "- {name: apt, run: 'test -d /.singularity.d && bc <<<1+1 >sum && touch /opt/own'}"
    )
    assert len(passed_in(project.test())["builtin.test_hosts"]) == 4
    assert (project.root / "sum").read_text() == "2\n"
