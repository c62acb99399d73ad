"""With real pytest-cov."""

import json

import pytest

from hvd_ci.cli.main import run as hvd_ci
from hvd_ci.runner.plan.shards import Shard

LIBRARY = """
    def pick(number):
        if number == 0:
            return "a"
        if number == 1:
            return "b"
        return "c"
"""
PLUGIN = {"PYTEST_PLUGINS": "pytest_cov.plugin"}
SUITE = {"name": "it", "pytest": ["tests"], "split": "file", "env": PLUGIN}


def covering(project, numbers, options="--cov-fail-under=100"):
    project.write("lib.py", LIBRARY)
    project.write("pytest.ini", f"[pytest]\naddopts = --cov=lib --cov-branch {options}")
    for at, number in enumerate(numbers):
        project.write(f"tests/test_{at}.py", f"import lib, os\ndef test_it(): lib.pick({number})")


def percent(report):
    return report["cells"][0]["coverage"]["it"]["percent"]


@pytest.mark.parametrize("setting", [{}, {"split": "test"}, {"split": "none"}, {"forked": True}])
def test_coverage_is_merged_over_files_and_ranks(project, setting):
    covering(
        project, ["int(os.environ['HVD_CI_RANK'])", 2], "--cov-fail-under=100 --cov-report=xml"
    )
    result = project.test(project.matrix(SUITE | {"ranks": 2} | setting))

    assert (result.code, percent(result.report)) == (0, 100)
    (kept,) = result.folder.glob("cells/*/coverage-it/coverage.xml")
    assert 'line-rate="1"' in kept.read_text()
    assert not [path for path in project.root.iterdir() if "coverage" in path.name]


def test_each_number_of_ranks_is_judged_alone(project):
    covering(project, ["int(os.environ['HVD_CI_RANK'])", 2])
    result = project.test(project.matrix(SUITE | {"ranks": [1, 2], "split": "none"}))

    (problem,) = result.report["problems"]
    assert (result.code, problem["subject"]) == (1, "coverage of it on 1 rank")
    assert result.report["cells"][0]["coverage"]["it on 2 ranks"]["percent"] == 100


@pytest.mark.parametrize("where", ["option", "coveragerc"])
def test_too_little_fails_once_and_no_retry_clears_it(project, where):
    covering(project, [0, 1], "--cov-fail-under=90" if where == "option" else "")
    project.write(".coveragerc", "[report]\nfail_under = 90" * (where == "coveragerc"))
    matrix = project.matrix(SUITE | {"retries": 1})
    result = project.test(matrix)

    (problem,) = result.report["problems"]
    assert (result.code, problem["message"]) == (1, "80% is less than the required 90%")
    assert project.test(matrix, units=("test_0.py",)).code == 0


@pytest.mark.parametrize(("numbers", "expected"), [([0, 1, 2], 100), ([0, 1], 80)])
def test_shards_are_judged_together(project, capsys, numbers, expected):
    covering(project, numbers)
    matrix, shards = project.matrix(SUITE), project.results
    for index in (1, 2):
        project.results = shards / str(index)
        result = project.test(matrix, shard=Shard(index, 2))
        assert result.code == 0
        assert percent(result.report) < 100
    capsys.readouterr()

    assert hvd_ci(["report", str(shards), "--json"]) == (expected < 100)
    assert percent(json.loads(capsys.readouterr().out)) == expected


def test_a_report_goes_where_it_is_asked_for_and_the_next_run_replaces_the_rest(project):
    covering(project, [0], "--cov-report=html --cov-report=xml:out/cov.xml")
    assert list(project.test(project.matrix(SUITE)).folder.rglob("html/index.html"))
    assert (project.root / "out/cov.xml").exists()

    result = project.test(project.matrix(SUITE | {"args": "--no-cov"}))
    assert (result.code, list(result.folder.rglob("coverage-*"))) == (0, [])
