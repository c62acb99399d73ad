"""`split: time`."""

import shutil

from hvd_ci.cli.main import run as hvd_ci
from hvd_ci.runner.plan.shards import Shard

LONG = """
    import time, pytest
    @pytest.mark.parametrize("number", range({count}))
    def test_it(number):
        time.sleep(0.8)
        assert number != {failing}
"""
SUITE = {"name": "it", "pytest": ["tests"], "split": "time"}


def measure(project):
    project.write("tests/test_long.py", LONG.format(count=6, failing=None))
    project.write("tests/test_short.py", "def test_it(): pass")
    matrix = project.matrix(SUITE)
    first = project.test(matrix, reuse=True)
    assert len(first.units) == 2
    return matrix


def parts(result):
    return [unit for unit in result.units if unit["file"] == "tests/test_long.py"]


def test_a_long_file_is_spread_and_a_new_test_in_it_runs(project):
    measured = measure(project)
    project.write("tests/test_long.py", LONG.format(count=7, failing=6))
    result = project.test(measured)

    first, *others = sorted(parts(result), key=lambda unit: unit["started"])
    assert others and others[0]["started"] < first["finished"]
    counts = result.report["tests"]
    assert (result.code, counts["passed"], counts["failed"]) == (1, 7, 1)


def test_a_files_pass_serves_however_it_is_divided(project):
    measured = measure(project)
    result = project.test(measured, reuse=True)
    assert len(parts(result)) > 1 and result.report["reused"] == len(result.units)
    assert result.report["tests"]["passed"] == 7


def test_shards_share_a_long_file_and_a_missing_part_fails(project, tmp_path):
    measured = measure(project)
    timings = project.results.rename(tmp_path / "earlier")
    passed = []
    for index in (1, 2):
        project.results = tmp_path / "shards" / str(index)
        result = project.test(measured, shard=Shard(index, 2), timings=timings)
        assert parts(result)
        passed.append(result.report["tests"]["passed"])
    assert sum(passed) == 7 and min(passed) >= 2

    def report():
        return hvd_ci(["report", str(tmp_path / "shards"), f"--results={tmp_path / 'merged'}"])

    assert report() == 0
    shutil.rmtree(next(project.results.glob("cells/*/*test_long*")))
    assert report() == 1
