"""A suite whose `ranks` is a list."""

import shlex

import pytest
from lxml import etree

from hvd_ci.ci.jobs import CellWork
from hvd_ci.ci.plan import make_plan
from hvd_ci.ci.work import _suites
from hvd_ci.matrix.model import Runner
from hvd_ci.runner.plan.shards import Shard
from hvd_ci.runner.plan.units import units_for
from hvd_ci.support.errors import BadInput

FAILS_ON_THREE = {"name": "u", "run": "test $WORLD_SIZE != 3", "ranks": [1, 3]}
PYTEST = {"name": "u", "pytest": ["test_it.py"], "ranks": [1, 2]}


def statuses(result):
    return {unit["suite"]: (unit["ranks"], unit["status"]) for unit in result.units}


def test_each_number_is_run_and_reported_apart(project):
    matrix = project.matrix(FAILS_ON_THREE, horovod="none")
    result = project.test(matrix)

    assert result.code == 1
    assert statuses(result) == {"u on 1 rank": (1, "passed"), "u on 3 ranks": (3, "failed")}
    suites = etree.parse(result.folder / "junit.xml").iter("testsuite")
    failed = [suite.get("name") for suite in suites if suite.find("testcase/failure") is not None]
    assert failed
    assert all("u on 3 ranks" in name for name in failed)
    (command,) = [unit["reproduce"] for unit in result.units if unit["status"] == "failed"]
    assert "u@3" in shlex.split(command)

    alone = project.test(matrix, suites=("u@1",))
    assert (alone.code, list(statuses(alone))) == (0, ["u on 1 rank"])


def test_a_name_selects_every_number_and_an_unknown_number_is_refused(project):
    matrix = project.matrix(FAILS_ON_THREE, {"name": "other", "run": "true"})
    (cell,) = matrix.cells

    assert [unit.ranks for unit in units_for(matrix, cell, ["u"])] == [1, 3]
    with pytest.raises(BadInput, match="there is no suite 'u@2'"):
        units_for(matrix, cell, ["u@2"])


def test_a_list_of_one_is_that_number(project):
    matrices = [project.matrix({**FAILS_ON_THREE, "ranks": ranks}) for ranks in (2, [2])]
    (plain,), (listed,) = (units_for(matrix, matrix.cells[0]) for matrix in matrices)

    assert (listed.name, listed.title, listed.suite.id) == (plain.name, "u (gloo)", "u")


@pytest.mark.parametrize(
    ("given", "mistake"),
    [
        ({"ranks": []}, "ranks: the list is empty"),
        ({"ranks": [2, 4, 2]}, "ranks: 2 is in the list twice"),
        ({"ranks": [2, 0]}, "ranks: '0' is not a whole number"),
        ({"ranks": [2, 3], "hosts": 2}, "3 ranks cannot be spread evenly over 2 hosts"),
    ],
)
def test_a_bad_list_is_refused_with_its_line(project, given, mistake):
    with pytest.raises(BadInput, match=rf"matrix.yaml:\d+: {mistake}"):
        project.matrix({**FAILS_ON_THREE, **given})


def test_two_entries_cannot_share_a_name_and_one_entry_warns_once(project):
    with pytest.raises(BadInput, match="two suites are named 'u'"):
        project.matrix(FAILS_ON_THREE, {**FAILS_ON_THREE, "ranks": [2, 4]})
    assert len(project.matrix({**FAILS_ON_THREE, "when": {"mxnet": "any"}}).warnings) == 1


def test_shards_divide_the_numbers(project):
    matrix = project.matrix(FAILS_ON_THREE)
    units = units_for(matrix, matrix.cells[0])
    shares = [Shard(index, 2).share(units) for index in (1, 2)]

    assert [[u.ranks for u in units if share.has_part_in(u)] for share in shares] == [[1], [3]]


def test_each_number_goes_to_the_smallest_runner_with_its_gpus(project):
    matrix = project.matrix({**FAILS_ON_THREE, "ranks": [1, 2, 4]}, device="gpu")
    (cell,) = matrix.cells
    work = CellWork(cell, _suites(units_for(matrix, cell), None))
    jobs = make_plan([work], [Runner(2), Runner(4)], push=True).tests.values()

    assert {job.runner.gpus: job.suites for job in jobs} == {2: ("u@1", "u@2"), 4: ("u@4",)}


def test_a_pass_on_one_number_hides_no_new_skip_on_another(project, tmp_path):
    source = """
        import os, pytest

        def test_always(): pass

        @pytest.mark.skipif(os.environ["WORLD_SIZE"] == "{}", reason="not now")
        def test_it(): pass
    """
    matrix = project.matrix(PYTEST, horovod="none")
    project.write("test_it.py", source.format(0))
    base = (project.test(matrix).folder / "report.json").rename(tmp_path / "base.json")
    project.write("test_it.py", source.format(2))

    assert project.test(matrix, base=base, fail_on_new_skips=True).code == 1
    assert project.test(matrix, base=base, fail_on_new_skips=True, suites=("u@1",)).code == 0


def test_a_pass_is_reused_only_for_its_own_number(project):
    matrix = project.matrix(FAILS_ON_THREE, horovod="none")
    project.test(matrix, reuse=True)
    again = project.test(matrix, reuse=True)

    assert again.code == 1
    assert [each["unit"] for each in again.report["reused_units"]] == ["u on 1 rank (gloo)"]
