"""Which run `--base results` stands for."""

import json

import pytest

from hvd_ci.cli.main import run as hvd_ci
from hvd_ci.cli.run_and_report import run_and_report
from hvd_ci.runner.plan.options import RunOptions
from hvd_ci.runner.plan.shards import Shard

TESTS = """
    import os, pytest
    def test_a(): pass
    @pytest.mark.skipif({skips}, reason="no")
    def test_b(): pass
"""
SUITES = ({"name": "it", "pytest": ["test_it.py"]}, {"name": "other", "run": "true"})
CELLS = ({}, {"python": "3.9"})


@pytest.fixture
def run(project):
    def run(skips=False, cells=slice(None), gate=True, suites=SUITES, into=None, **options):
        project.write("test_it.py", TESTS.format(skips=skips))
        matrix = project.matrix(*suites, cells=CELLS)
        results = into or project.results
        run_and_report(
            matrix,
            matrix.cells[cells],
            project.engine,
            RunOptions(results, **options),
            base=results if gate else None,
            fail_on_new_skips=gate,
            as_json=True,
        )
        return json.loads((results / "report.json").read_text())

    return run


def test_the_gate_fails_until_a_run_without_it_accepts_the_skip(run, project):
    run()
    assert [run(skips=True)["reasons"] for _ in range(2)] == [["1 test newly skipped"]] * 2
    results = str(project.results)
    assert hvd_ci(["report", results, "--results", results]) == 0
    assert hvd_ci(["report", results, "--base", results, "--fail-on-new-skips"]) == 1
    run(skips=True, gate=False)
    assert run(skips=True)["ok"]


@pytest.mark.parametrize(
    "only",
    [
        {"cells": slice(1)},
        {"suites": ("other",)},
        {"units": ("test_it.py",)},
        {"keyword": "test_a"},
        {"tests": ("test_it.py::test_a",)},
        {"shard": Shard(1, 2)},
    ],
)
def test_a_filtered_run_is_compared_on_its_part_and_is_no_base(run, project, only):
    assert run()["whole"]
    cells = only.get("cells", slice(None))
    options = RunOptions(project.results, **{k: v for k, v in only.items() if k != "cells"})
    matrix = project.matrix(*SUITES, cells=CELLS)
    project.write("test_it.py", TESTS.format(skips=True))
    how = {"base": project.results, "fail_on_new_skips": False, "as_json": True}
    run_and_report(matrix, matrix.cells[cells], project.engine, options, **how)
    part = json.loads((project.results / "report.json").read_text())
    assert (part["whole"], part["compared"]) == (False, True)
    assert part["removed"] == part["gone_cells"] == []

    (skip,) = run(skips=True)["newly_skipped"]
    assert (skip["name"], len(skip["cells"])) == ("test_b", 2)


def test_with_no_whole_run_the_filtered_ones_stand_in(run):
    run(cells=slice(1))
    run(cells=slice(1), keyword="test_a")
    assert run(cells=slice(1), skips=True)["reasons"] == ["1 test newly skipped"]


def test_a_suite_that_could_not_run_forgets_no_pass(run):
    run()
    assert run(skips="syntax error")["tests"]["errors"]
    assert run(skips=True)["reasons"] == ["1 test newly skipped"]


def test_a_file_that_could_not_be_collected_forgets_no_pass(run, project):
    suites = [{"name": "it", "pytest": ["."], "args": "--continue-on-collection-errors"}]
    for start in ("", "import absent", "pytestmark = pytest.mark.skip"):
        project.write("test_other.py", f"import pytest\n{start}\ndef test_c(): pass")
        report = run(suites=suites, cells=slice(1))
    assert [each["name"] for each in report["newly_skipped"]] == ["test_c"]


def test_suites_with_the_same_tests_are_compared_apart(run, project):
    suites = [{**SUITES[0], "name": name, "env": {"WHICH": name}} for name in ("x", "y")]
    in_y = "os.environ['WHICH'] == 'y'"
    run(suites=suites)
    assert run(suites=suites, skips=in_y)["reasons"] == ["1 test newly skipped"]
    run(suites=suites, skips=in_y, gate=False)
    only_y = project.test(
        project.matrix(*suites, cells=CELLS), project.results, True, suites=("y",)
    )
    assert only_y.report["reasons"] == []


def test_jobs_that_add_up_to_the_matrix_are_a_whole_run(run, project, capsys):
    def merged():
        capsys.readouterr()
        hvd_ci(["report", str(project.results), "--json"])
        return json.loads(capsys.readouterr().out)["whole"]

    run(cells=slice(1), gate=False, into=project.results / "job-1")
    assert not merged()
    for index in (1, 2):
        assert not merged()
        into = project.results / f"shard-{index}"
        run(cells=slice(1, 2), gate=False, into=into, shard=Shard(index, 2))
    assert merged()


def test_a_folder_of_reports_alone_keeps_its_base_too(junit_file, tmp_path):
    out = str(tmp_path / "out")
    assert hvd_ci(["report", junit_file(""), "--results", out]) == 0
    gated = ["--results", out, "--base", out, "--fail-on-new-skips"]
    assert [hvd_ci(["report", junit_file("<skipped/>"), *gated]) for _ in range(2)] == [1, 1]


@pytest.fixture
def junit_file(tmp_path):
    def write(second):
        cases = f'<testcase name="a"/><testcase name="b">{second}</testcase>'
        (tmp_path / "in.xml").write_text(f"<testsuite>{cases}</testsuite>")
        return str(tmp_path / "in.xml")

    return write
