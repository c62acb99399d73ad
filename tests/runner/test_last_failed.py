"""`test --last-failed`, and `--test`."""

import json

import pytest

from hvd_ci.build.result import BuildResult
from hvd_ci.cli.main import run as hvd_ci
from hvd_ci.engines import choose
from hvd_ci.guest.harness.protocol.ids import to_rerun
from hvd_ci.results.records import FailedUnit
from hvd_ci.runner.plan.options import RunOptions
from hvd_ci.runner.plan.selection import select_units
from hvd_ci.support.errors import Failed

SUITE = {"name": "it", "pytest": ["tests"]}
CELLS = ({"name": "one"}, {"name": "two", "python": "3.9"})
AWKWARD = ["a b", "x::y", "[z]", "z]::[", "é/\\"]
PARAMETERS = f"""
    import pytest
    @pytest.mark.parametrize("text", {[*AWKWARD, "fine"]})
    def test_it(text): assert text == "fine"
"""


@pytest.fixture
def test(project, monkeypatch, capsys):
    """Runs the command, and gives the report with its code, its messages and what ran."""
    monkeypatch.setattr(choose, "choose_engine", lambda name: project.engine)
    monkeypatch.chdir(project.root)

    def run(*arguments):
        code = hvd_ci(["test", "--json", *arguments])
        out, err = capsys.readouterr()
        report = json.loads(out or '{"cells": []}')
        ran = {
            (cell["name"], suite, name)
            for cell in report["cells"]
            for suite, outcomes in cell["suites"].items()
            for classes in outcomes.values()
            for names in classes.values()
            for name in names
        }
        names = sorted(name for *_, name in ran)
        return report | {"code": code, "said": " ".join(err.split()), "ran": ran, "names": names}

    return run


def module(**bodies):
    return "import os, pytest\n" + "".join(f"def test_{k}(): {v}\n" for k, v in bodies.items())


@pytest.mark.parametrize("split", ["none", "test"])
def test_only_the_failures_run_until_they_pass_and_then_everything(project, test, split):
    project.write("tests/test_a.py", module(a="assert 0", b="assert 0", c="pass"))
    project.write("tests/test_b.py", "import pytest\npytest.importorskip('absent')")
    project.matrix(SUITE | {"split": split}, {"name": "fine", "run": "true"})
    assert test()["code"] == 1

    project.write("tests/test_a.py", module(a="pass", b="assert 0", c="pass"))
    again = test("--last-failed")
    assert (again["code"], again["names"], again["whole"]) == (1, ["test_a", "test_b"], False)
    assert "last failed: 2 tests in 1 cell" in again["said"]

    project.write("tests/test_a.py", module(a="pass", b="pass", c="pass"))
    again = test("--last-failed", "--base", "results")
    assert (again["code"], again["names"], again["removed"]) == (0, ["test_b"], [])

    # The base is still the first run, in which both failed.
    again = test("--last-failed", "--base", "results")
    assert "nothing failed in the last run, so everything that is selected runs" in again["said"]
    assert (again["whole"], [each["name"] for each in again["fixed"]]) == (
        True,
        ["test_a", "test_b"],
    )


def test_it_runs_them_only_in_the_cells_launchers_and_ranks_where_they_failed(project, test):
    where = "[os.environ[f'HVD_CI_{it}'] for it in ('CELL', 'LAUNCHER', 'RANKS')]"
    project.write("tests/test_a.py", module(a=f"assert {where} != ['two', 'mpi', '2']", b="pass"))
    project.matrix(SUITE | {"ranks": [1, 2]}, cells=CELLS, controller="openmpi-gloo")
    test()
    project.built.clear()
    assert test("--last-failed")["ran"] == {("two", "it on 2 ranks (mpi)", "test_a")}
    assert project.built == ["two"]


def test_what_a_narrowed_run_leaves_out_is_named_and_kept(project, test):
    project.write("tests/test_a.py", module(a="assert 0", b="assert 0"))
    project.matrix(SUITE, {"name": "script", "run": "false"}, cells=CELLS)
    test()
    project.write("tests/test_a.py", module(a="pass", b="assert 0"))

    again = test("--last-failed", "one", "--suite", "it", "-k", "not test_b")
    assert (again["code"], again["ran"]) == (0, {("one", "it", "test_a")})
    assert sum(len(each["tests"]) or 1 for each in again["not_rerun"]) == 5
    assert "5 earlier failures not run again" in (project.root / "results/report.md").read_text()

    again = test("--last-failed")
    assert again["names"] == ["script", "script", "test_a", "test_b", "test_b"]
    assert (again["code"], again["not_rerun"]) == (1, [])


@pytest.mark.parametrize("split", ["none", "file"])
def test_awkward_ids_and_a_file_that_could_not_be_collected(project, test, split):
    project.write("tests/test_a.py", PARAMETERS)
    project.write("tests/test_b.py", "import absent")
    project.matrix(SUITE | {"split": split})
    failed = {each["name"] for each in test()["failures"]} - {"tests.test_b"}
    assert len(failed) == len(AWKWARD)
    project.write("tests/test_b.py", module(new="assert 0"))
    again = test("--last-failed")
    assert (set(again["names"]), "gone" in again["said"]) == ({*failed, "test_new"}, False)


@pytest.mark.parametrize("split", ["none", "file"])
def test_a_renamed_test_or_file_hides_no_failure(project, test, split):
    file = project.write("tests/test_a.py", module(old="assert 0", beside="pass"))
    project.write("tests/test_b.py", module(far="pass"))
    project.matrix(SUITE | {"split": split})
    test()
    project.write("tests/test_a.py", module(new="assert 0", beside="pass"))
    again = test("--last-failed")
    assert (again["code"], again["names"]) == (1, ["test_beside", "test_new"])
    assert "is gone: tests/test_a.py::test_old" in again["said"]

    file.rename(file.with_name("test_c.py"))
    again = test("--last-failed")
    assert (again["code"], again["names"]) == (1, ["test_beside", "test_far", "test_new"])


@pytest.mark.parametrize("split", ["none", "file"])
@pytest.mark.parametrize(("beside", "code"), [("", 1), (module(b="pass"), 0)], ids=["empty", "not"])
def test_a_suite_that_has_lost_every_test_still_fails(project, test, split, beside, code):
    project.write("tests/test_a.py", module(a="assert 0"))
    project.write("tests/test_b.py", beside)
    project.matrix(SUITE | {"split": split}, {"name": "script", "run": "test -e mended"})
    test()
    project.write("mended")
    project.write("tests/test_a.py", "import pytest\npytest.importorskip('absent')")
    assert test("--last-failed")["code"] == code


def test_a_renamed_suite_or_cell_hides_no_failure(project, test):
    script = {"name": "old", "run": "[ $HVD_CI_CELL = one ]"}
    project.matrix(script, cells=CELLS)
    test()
    project.matrix(script | {"name": "new"}, cells=CELLS)
    assert test("--last-failed")["ran"] == {("two", "new", "new")}
    project.matrix(script | {"name": "new"}, cells=(CELLS[0], CELLS[1] | {"name": "three"}))
    again = test("--last-failed")
    assert again["ran"] == {("three", "new", "new")}
    assert "no longer a cell: two" in again["said"]


def test_a_crash_and_the_tests_that_were_never_reached(project, test):
    source = module(a="pass", b="os._exit(3)", c="pass", d="assert 0", e="pass")
    project.write("tests/test_a.py", source)
    project.matrix(SUITE | {"args": "-x"})
    test()
    assert test("--last-failed")["names"] == ["test_b", "test_d", "test_e"]


def test_a_shared_teardown_runs_with_the_tests_that_use_it(project, test):
    fixture = "@pytest.fixture(scope='session')\ndef shared():\n yield\n 1 / 0\n"
    project.write(
        "tests/test_a.py", f"import pytest\n{fixture}def test_a(shared): pass\n{module(b='pass')}"
    )
    project.matrix(SUITE)
    assert [test(*how)["code"] for how in ((), ["--last-failed"])] == [1, 1]


def test_a_cell_that_was_not_built_keeps_what_it_had_to_run(project, test):
    project.write(
        "tests/test_a.py", module(a="assert os.environ['HVD_CI_CELL'] == 'one'", b="pass")
    )
    project.matrix(SUITE, cells=CELLS)
    build = project.build

    def test_without_two(*arguments):
        broken = lambda cell: BuildResult(cell, "failed", error=Failed("no"))  # noqa: E731
        project.build = lambda cell: (broken if cell.name == "two" else build)(cell)
        assert test(*arguments)["code"] == 1
        project.build = build

    test_without_two()
    assert test("--last-failed")["ran"] == {("two", "it", "test_a"), ("two", "it", "test_b")}
    test_without_two("--last-failed")
    assert test("--last-failed")["ran"] == {("two", "it", "test_a")}


def test_an_interrupted_run_forgets_nothing(project, test):
    project.write("tests/test_a.py", module(a="assert 0", b="pass"))
    project.matrix(SUITE)
    test()
    build = project.build

    def interrupted(cell):
        raise KeyboardInterrupt

    project.build = interrupted
    assert test("--last-failed")["code"] == 130
    project.build = build
    assert test("--last-failed")["names"] == ["test_a"]


def test_coverage_is_judged_only_whole_and_too_little_runs_whole(project, test):
    project.write("lib.py", "def a():\n return 1\ndef b():\n return 2\ndef c():\n return 3")
    project.write("tests/test_a.py", "import lib\n" + module(a="lib.a()", b="assert not lib.b()"))
    suite = SUITE | {"env": {"PYTEST_PLUGINS": "pytest_cov.plugin"}}
    project.matrix(suite | {"args": "--cov=lib --cov-fail-under=80"})
    test()
    assert test("--last-failed")["reasons"] == ["1 test failed"]

    project.matrix(suite | {"args": "--cov=lib --cov-fail-under=100"})
    test()
    project.write("tests/test_a.py", "import lib\n" + module(a="lib.a()", b="lib.b()"))
    again = test("--last-failed")
    assert (again["names"], again["reasons"]) == (["test_a", "test_b"], ["1 coverage check failed"])


def test_a_new_skip_still_fails_the_gate(project, test):
    project.write("tests/test_a.py", module(a="pass", b="pass"))
    project.matrix(SUITE)
    gate = ("--base", "results", "--fail-on-new-skips")
    test()
    project.write("tests/test_a.py", module(a="pytest.skip()", b="assert 0"))
    test(*gate)
    project.write("tests/test_a.py", module(a="pytest.skip()", b="pass"))
    assert test("--last-failed", *gate)["reasons"] == ["1 test newly skipped"]


def test_its_pass_is_not_reused_for_the_whole_suite(project, test):
    project.write("tests/test_a.py", module(a="assert 0", b="pass"))
    project.matrix(SUITE)
    test()
    project.write("tests/test_a.py", module(a="pass", b="assert 0"))
    assert [test("--reuse", *how)["code"] for how in (["--last-failed"], ())] == [0, 1]


def test_with_no_earlier_run_everything_runs_and_shards_are_refused(project, test):
    project.matrix({"name": "script", "run": "true"})
    again = test("--last-failed")
    assert (again["names"], "results holds no earlier run" in again["said"]) == (["script"], True)
    refused = test("--last-failed", "--shard", "1/2")
    assert (refused["code"], "Leave out --shard" in refused["said"]) == (2, True)


def test_tens_of_thousands_of_failures_are_matched():
    found = [f"tests/test_{at % 50}.py::T::test_it[{at}]" for at in range(60_000)]
    wanted, gone = to_rerun(found[::2], found)
    assert (list(filter(wanted.cover, found)), gone) == (found[::2], [])


def test_a_built_in_test_that_failed_selects_only_its_own_file(project):
    matrix = project.matrix(tensorflow="2.12.0")
    (cell,), ids = matrix.cells, {"builtin.test_torch::test_a": "test_torch.py::test_a"}
    failed = FailedUnit(cell=cell.name, suite="builtin (gloo)", file="test_torch.py", tests=ids)
    assert len(select_units(matrix, [cell], RunOptions()).units) > 1
    again = RunOptions(last_failed=True, earlier_failures=(failed,))
    for options in (again, RunOptions(tests=tuple(ids.values()))):
        assert [unit.file for unit in select_units(matrix, [cell], options).units] == [failed.file]


@pytest.mark.parametrize("split", ["none", "file"])
def test_a_mistyped_id_is_refused_even_beside_one_that_passes(project, test, split):
    project.write("tests/test_a.py", module(a="pass"))
    project.write("tests/test_b.py", module(b="pass"))
    project.matrix(SUITE | {"split": split})
    good = ("--test", "tests/test_a.py::test_a", "--test", "tests/test_b.py")

    assert test(*good)["code"] == 0
    mistyped = test(*good, "--test", "tests/test_a.py::test_typo")

    assert mistyped["code"] == 2
    assert "test_typo' matches nothing" in mistyped["said"]
