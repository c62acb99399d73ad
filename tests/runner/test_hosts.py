"""What needs no container. tests/real/test_hosts.py has the rest."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hvd_ci.build.result import BuildOptions
from hvd_ci.recipe.steps.graph import steps_for
from hvd_ci.runner.launch.hosts import share_gpus
from hvd_ci.runner.plan.units import units_for
from hvd_ci.runner.shell import open_shell
from hvd_ci.support.errors import Unavailable

ALONE = {"name": "alone", "run": "true"}
ACROSS = {"name": "across", "run": "touch ran", "hosts": 2}


@pytest.mark.parametrize("allowed", [False, True])
def test_the_host_engine_shows_the_suite_as_not_run(project, allowed):
    result = project.test(project.matrix(ALONE, ACROSS), allow_not_run=allowed)

    assert {unit["suite"]: (unit["status"], unit["reason"]) for unit in result.units} == {
        "alone": ("passed", None),
        "across": ("not-run", "it needs 2 hosts, and the host engine has no containers"),
    }
    assert result.code == (0 if allowed else 1)
    assert not (project.root / "ran").exists()


def test_the_host_engine_opens_no_shell_for_the_suite(project):
    matrix = project.matrix(ACROSS)
    with pytest.raises(Unavailable, match="2 hosts"):
        open_shell(matrix, matrix.cells[0], project.engine, (), BuildOptions(), None, "across")
    assert not project.built


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ({"mxnet": "1.9.1", "spark": "3.4.0"}, "torch mxnet hosts torch_elastic"),
        ({"controller": "mpich"}, "torch hosts"),
        ({"horovod": "none"}, "torch hosts"),
        ({"horovod": "none", "torch": "none"}, "hosts"),
    ],
)
def test_the_units_of_the_built_in_suite(project, cell, expected):
    matrix = project.matrix({"builtin": "hosts"}, **cell)

    files = {unit.file for unit in units_for(matrix, matrix.cells[0])}
    assert files == {f"test_{name}.py" for name in expected.split()}


def test_only_a_cell_with_such_a_suite_gets_ssh(project):
    suite = {**ACROSS, "when": {"controller": "mpich"}}
    matrix = project.matrix(suite, ALONE, cells=[{"controller": ["gloo", "mpich"]}])

    has_ssh = ["add-ssh" in [step.id for step in steps_for(matrix, c)] for c in matrix.cells]
    assert has_ssh == [False, True]


@settings(derandomize=True, database=None)
@given(st.integers(1, 16), st.integers(2, 8))
def test_hosts_share_all_leased_gpus_evenly(count, hosts):
    gpus = [f"GPU-{number}" for number in range(count)]
    shares = share_gpus(gpus, hosts)

    sizes = sorted(map(len, shares))
    assert {gpu for share in shares for gpu in share} == set(gpus)
    assert (len(shares), sum(sizes)) == (hosts, max(count, hosts))
    assert 1 <= sizes[0] >= sizes[-1] - 1
