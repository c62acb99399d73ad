"""A cell with `horovod: none`, under the real ranks.py."""

import json

import pytest

from hvd_ci.runner.plan.units import units_for
from hvd_ci.support.errors import BadInput
from tests.guest.probe.test_world import MPIRUN

RECORDS = """
    import json, os

    def test_it():
        with open(f"{os.environ['MASTER_PORT']}.{os.environ['HVD_CI_RANK']}.json", "w") as file:
            json.dump(dict(os.environ), file)
"""


@pytest.mark.parametrize("controller", ["gloo", "mpich"])
def test_ranks_get_the_variables_of_torchrun(project, program, controller):
    program("mpirun", MPIRUN)
    program("horovodrun", "#!/bin/sh\nexit 1")
    project.write("test_it.py", RECORDS)
    suite = {"name": "it", "pytest": ["test_it.py"], "ranks": 3}

    assert project.test(project.matrix(suite, horovod="none", controller=controller)).code == 0
    ranks = [json.loads(path.read_text()) for path in sorted(project.root.glob("*.json"))]
    names = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "GROUP_RANK")
    assert ["".join(rank[name] for name in names) for rank in ranks] == ["00330", "11330", "22330"]
    ((address, port),) = {(rank["MASTER_ADDR"], rank["MASTER_PORT"]) for rank in ranks}
    assert (address, int(port) > 1024) == ("127.0.0.1", True)
    assert {"PMI_RANK" in rank for rank in ranks} == {controller == "mpich"}


def test_a_crash_and_a_time_limit_are_handled_as_under_horovod(project):
    source = """
        import os, signal, time

        def test_crashes_once():
            if os.environ["RANK"] == "1" and not os.path.exists("crashed"):
                os.mkdir("crashed")
                os.kill(os.getpid(), signal.SIGSEGV)

        def test_fine(): pass
    """
    project.write("test_it.py", source)
    retried = {"name": "a", "pytest": ["test_it.py"], "ranks": 2, "retries": 1}
    slow = {"name": "b", "run": "echo waits; sleep 600", "ranks": 2, "timeout": 3}
    result = project.test(project.matrix(retried, slow, horovod="none"))

    assert [unit["status"] for unit in result.units] == ["passed", "failed"]
    assert [each["name"] for each in result.report["flaky"]] == ["test_crashes_once"]
    assert "[1] waits" in result.log
    assert not project.leftovers()


def test_only_built_in_tests_that_need_no_horovod_run(project):
    matrix = project.matrix(
        horovod="none", controller="openmpi-gloo", tensorflow="2.12.0", mpi4py="3.1.5"
    )

    units = units_for(matrix, matrix.cells[0])
    assert [(unit.builtin.name, unit.launcher) for unit in units] == [
        ("test_torch.py", "mpi"),
        ("test_mpi4py.py", "mpi"),
    ]


def test_a_cell_with_nothing_to_run_is_not_green(project):
    matrix = project.matrix(horovod="none", torch="none", tensorflow="2.12.0")

    assert "its tests need Horovod" in matrix.warnings[0]
    with pytest.raises(BadInput, match="no suite applies"):
        project.test(matrix)
