import re
from dataclasses import replace

import pytest

from hvd_ci.runner.plan.units import units_for
from hvd_ci.support.errors import BadInput


def units_of(matrix):
    return units_for(matrix, matrix.cells[0])


def files_of(project, *paths, **suite):
    result = project.test(
        project.matrix({"name": "it", "pytest": list(paths), "split": "file", **suite})
    )
    return sorted(unit["file"] for unit in result.units)


def test_builtin_units_follow_the_cell(project):
    units = units_of(project.matrix(spark="3.4.0", controller="openmpi-gloo"))

    assert {(unit.file, unit.launcher, unit.reporting_ranks) for unit in units} == {
        (file, launcher, ranks)
        for file, ranks in (("test_torch.py", 2), ("test_spark.py", 1))
        for launcher in ("gloo", "mpi")
    }


def test_a_gpu_cell_also_runs_the_builtin_suites_on_the_cpu(project):
    units = units_of(project.matrix(device="gpu"))

    assert [(unit.suite_label, unit.gpus) for unit in units] == [("builtin", 0), ("builtin-gpu", 2)]


def test_a_suite_runs_under_the_controllers_that_it_and_the_cell_share(project):
    matrix = project.matrix(
        {"name": "both", "run": "true", "ranks": 2},
        {"name": "plain", "run": "true"},
        {"name": "mpi", "run": "true", "controllers": ["mpi"]},
    )

    assert [unit.title for unit in units_of(matrix)] == ["both (gloo)", "plain"]


def test_files_are_found_as_pytest_finds_them(project):
    for name in ("test_a", "b_test", "helper", "x/test_c", ".hid/test_d", "build/test_e"):
        project.write(f"t/{name}.py")

    assert files_of(project, "t") == ["t/b_test.py", "t/test_a.py", "t/x/test_c.py"]
    assert files_of(project, "t/x/test_?.py", "t/helper.py") == ["t/helper.py", "t/x/test_c.py"]
    assert files_of(project, "t", args=["--ignore", "t/x", "--ignore-glob=*/b_*"]) == [
        "t/test_a.py"
    ]


def test_a_glob_may_match_data_and_what_is_ignored(project):
    for name in ("test_a.py", "test_b.py", "conftest.py", "data.json", "x/test_c.py"):
        project.write(f"t/{name}", "def test_it(): pass")
    project.write("t/guide.rst", ">>> 1\n1")

    found = files_of(project, "t/*", args=["--ignore=t/test_b.py", "--ignore-glob=t/?"])
    assert found == ["t/guide.rst", "t/test_a.py"]


def test_test_ids_of_one_file_share_a_unit(project):
    for name in "ab":
        project.write(f"{name}.py", "def test_x(): pass\ndef test_y(): pass\ndef test_z(): 1 / 0")
    ids = ["a.py::test_x", "./a.py::test_y", "b.py::test_x"]
    result = project.test(project.matrix({"name": "it", "pytest": ids, "split": "file"}))

    assert [unit["file"] for unit in result.units] == ["a.py", "b.py"]
    assert (result.code, result.report["tests"]["passed"]) == (0, 3)
    whole = project.test(project.matrix({"name": "it", "pytest": ["a.py::test_x", "a.py"]}))
    assert whole.report["tests"]["total"] == 3


def test_a_wrong_path_names_the_matrix_and_suite(project):
    with pytest.raises(BadInput, match=r"matrix.yaml: suite 'it': 'tset' matches nothing"):
        files_of(project, "tset")


def test_names_are_distinct_and_safe(project):
    names = ("a/test_b", "a-test/test_b", "A/test_b", "test_$(x) é", "test_" + "x" * 200)
    (whole,) = units_of(project.matrix({"name": "it", "pytest": ["."]}))
    units = [replace(whole, file=f"t/{name}.py") for name in names]

    assert len({unit.name.lower() for unit in units}) == len(names)
    assert all(re.fullmatch(r"\w[\w-]{,110}", unit.name, re.ASCII) for unit in units)
