"""What did not run is shown, and a failure can be acted on."""

import json
import shlex
import threading

import pytest

from hvd_ci.cli.main import run as hvd_ci
from hvd_ci.engines import choose
from hvd_ci.runner.plan.shards import Shard

SUITE = {"name": "it", "pytest": ["tests"], "split": "file"}
OK = "def test_ok(): pass"


@pytest.fixture
def report(capsys):
    def of(*paths):
        capsys.readouterr()
        hvd_ci(["report", *map(str, paths), "--json"])
        return json.loads(capsys.readouterr().out)

    return of


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_shards(project, matrix, indexes, count, **options):
    top = project.results
    for index in indexes:
        project.results = top / str(index)
        yield project.test(matrix, shard=Shard(index, count), **options)
    project.results = top


@pytest.mark.parametrize("split", ["file", "test"])
def test_shards_share_what_only_pytest_can_find_and_none_may_be_missing(project, report, split):
    project.write("pytest.ini", "[pytest]\npython_files = check_*.py")
    for name in "abcdef":
        project.write(f"tests/check_{name}.py", OK)
    matrix = project.matrix(SUITE | {"split": split})

    assert [len(part.units) for part in run_shards(project, matrix, (1, 3), 3)] == [2, 2]
    (problem,) = report(project.results)["problems"]
    assert (problem["kind"], problem["subject"]) == ("missing", "shard 2/3 of it")
    assert not report(project.results)["ok"]

    list(run_shards(project, matrix, (2,), 3))
    whole = report(project.results)
    assert (whole["ok"], whole["runs"]["passed"], whole["tests"]["passed"]) == (True, 6, 6)


def test_shards_that_split_differently_do_not_pass(project, report):
    for name in "bc":
        project.write(f"tests/test_{name}.py", OK)
    list(run_shards(project, project.matrix(SUITE), (1,), 2))
    project.write("tests/test_a.py", OK)
    list(run_shards(project, project.matrix(SUITE), (2,), 2))

    (problem,) = report(project.results)["problems"]
    assert (problem["subject"], problem["message"]) == ("it tests/test_a.py", "no shard ran it")


def test_timings_balance_listed_files_and_a_new_file_still_runs(project, tmp_path):
    project.write("tests/test_a.py", "import time\ndef test_slow(): time.sleep(3)")
    for name in "bc":
        project.write(f"tests/test_{name}.py", OK)
    matrix = project.matrix(SUITE)
    timings = project.test(matrix).folder.rename(tmp_path / "timings")
    for name in "az":
        project.write(f"tests/test_{name}.py", OK)
    parts = run_shards(project, matrix, (1, 2), 2, timings=timings)

    files = ["".join(sorted(unit["file"][-4] for unit in part.units)) for part in parts]
    assert files == ["az", "bc"]


def test_a_suite_that_applies_to_no_cell_is_named(project, report):
    project.write("tests/test_a.py", OK)
    matrix = project.matrix(
        {"name": "fine", "run": "true"},
        {"name": "mpi", "pytest": ["nope"], "controllers": "mpi"},
        {"name": "tf", "builtin": ["tensorflow"]},
        {"name": "later", "run": "true", "when": {"mxnet": "any"}},
    )
    result = project.test(matrix)

    assert len(matrix.warnings) == 3
    assert result.code == 0
    assert result.report["notes"] == report(result.folder)["notes"]
    assert sorted(result.report["notes"]) == [
        "The suite later applies to no cell: its `when` matches no cell.",
        "The suite mpi applies to no cell: it needs the controller mpi.",
        "The suite tf applies to no cell: it needs tensorflow.",
    ]


def test_a_file_whose_tests_all_skipped_is_labelled_so(project, capsys):
    project.write("tests/test_a.py", OK)
    project.write("tests/test_b.py", "import pytest\ndef test_b(): pytest.skip()")
    result = project.test(project.matrix(SUITE))

    assert (result.code, [unit["status"] for unit in result.units]) == (0, ["passed", "skipped"])
    assert "tests/test_b.py: every test was skipped" in capsys.readouterr().err
    assert result.report["notes"] == ["Every test of it tests/test_b.py was skipped in 1 cell."]


@pytest.mark.parametrize("base", [".", "report.json"])
def test_an_interrupted_run_leaves_the_last_results_and_the_base(project, ctrl_c, report, base):
    source = """
        import os, time, pytest
        def test_ok(): pass
        def test_feature():
            if os.path.exists("stuck"): pytest.skip("gone")
            if os.path.exists("hang"): os.mkdir("stuck"); time.sleep(600)
    """
    project.write("tests/test_a.py", source)
    matrix = project.matrix(SUITE)
    before = contents(project.test(matrix).folder)
    options = {"base": project.results / base, "fail_on_new_skips": True}
    (project.root / "hang").mkdir()
    threading.Thread(target=lambda: (project.wait_for("stuck"), ctrl_c())).start()
    with pytest.raises(KeyboardInterrupt):
        project.test(matrix, **options)

    assert contents(project.results).items() >= before.items()
    interrupted = report(project.results)
    assert (interrupted["ok"], interrupted["tests"]["passed"]) == (False, 1)
    assert report(project.results / "cells")["tests"]["passed"] == 2

    result = project.test(matrix, **options)
    assert (result.code, len(result.report["newly_skipped"])) == (1, 1)
    assert not (project.results / "unfinished").exists()


@pytest.mark.parametrize("split", ["file", "test", "none"])
def test_a_failures_command_runs_that_test_and_spares_the_results(project, monkeypatch, split):
    source = """
        import pytest
        @pytest.mark.parametrize("text", ["it's $(a) [b]", "it's $(a) [b] too"])
        def test_it(text):
            print(text, file=open("ran", "a"))
            assert "too" in text
    """
    project.write("tests/test_a.py", source)
    project.write("tests/test_b.py", OK)
    project.results = project.root / "results"
    monkeypatch.chdir(project.root)
    result = project.test(project.matrix(SUITE | {"split": split}))
    before = contents(result.folder)
    (project.root / "ran").unlink()
    monkeypatch.setattr(choose, "choose_engine", lambda name: project.engine)

    command = result.report["failures"][0]["occurrences"][0]["reproduce"]
    assert hvd_ci(shlex.split(command)[1:]) == 1
    assert (project.root / "ran").read_text() == "it's $(a) [b]\n"
    assert contents(result.folder) == before
    assert (
        json.loads((project.root / "results-rerun/report.json").read_text())["runs"]["total"] == 1
    )


@pytest.mark.parametrize(
    ("engine", "network", "hinted"),
    [("docker", "none", True), ("docker", "host", False), ("host", "none", False)],
)
def test_a_failed_command_shows_its_output_and_a_missing_network(
    project, capsys, engine, network, hinted
):
    project.engine.name = engine
    script = "seq 100; echo 'curl: (6) Could not resolve host: data.example' >&2; exit 6"
    result = project.test(project.matrix({"name": "it", "run": script, "network": network}))
    capsys.readouterr()
    hvd_ci(["report", str(result.folder)])

    shown = " ".join(capsys.readouterr().out.split())
    assert "| 99 | 100 | curl: (6) Could not resolve host" in shown
    assert ("may be `network: none`" in shown) == hinted


def test_a_failure_names_lines_of_a_matrix_that_has_gone(project, capsys):
    project.write("test_it.py", "import absent_module")
    script = "echo \"AttributeError: module 'numpy' has no attribute 'bool'\"; exit 1"
    suites = {"name": "a", "pytest": ["test_it.py"]}, {"name": "b", "run": script}
    matrix = project.matrix(*suites, pip=["six"], constraints=["attrs"])
    result = project.test(matrix)
    lines = matrix.path.read_text().splitlines()
    matrix.path.unlink()
    capsys.readouterr()
    hvd_ci(["report", str(result.folder)])

    shown = " ".join(capsys.readouterr().out.split())
    pip, constraints = (lines.index(f"  - {entry}") + 1 for entry in ("six", "attrs"))
    assert f"matrix.yaml:{pip}: Add the package that provides `absent_module` to `pip`" in shown
    assert f"matrix.yaml:{constraints}: Write `constraints: [numpy<1.24]`" in shown
