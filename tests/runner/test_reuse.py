"""`test --reuse`: what is taken from an earlier run, and what never is."""

import json
import re
import subprocess
from dataclasses import replace

import pytest
from lxml import etree

from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import cache_folder
from tests.runner.test_coverage import SUITE as COVERED
from tests.runner.test_coverage import covering, percent

PASSING = "def test_it(): pass"
IT = {"name": "it", "pytest": ["tests"]}
COMMAND = {"name": "it", "run": "true"}


def ran(result):
    """The units that were launched."""
    units = [unit for unit in result.units if not unit.get("reused")]
    assert result.report["reused"] == len(result.units) - len(units)
    return sorted(unit["file"] or unit["suite"] for unit in units)


def git(project, *arguments):
    subprocess.run(["git", *arguments], cwd=project.root, check=True, capture_output=True)


def test_a_second_run_launches_nothing_and_reports_the_same(project, monkeypatch, capsys):
    project.write("tests/test_a.py", PASSING)
    project.write("tests/test_b.py", "import pytest\ndef test_it(): pytest.skip('no')")
    matrix = project.matrix(IT | {"ranks": 2}, COMMAND | {"name": "script"})
    first = project.test(matrix)
    base = first.folder.rename(first.folder.with_name("base"))
    capsys.readouterr()
    monkeypatch.setattr(project.engine, "start", lambda *_: pytest.fail("it was launched"))
    second = project.test(matrix, reuse=True, base=base, fail_on_new_skips=True)

    assert (second.code, first.report["reused"], second.report["reused"]) == (0, 0, 3)
    assert second.report["tests"] == first.report["tests"]
    assert json.loads(capsys.readouterr().out)["reused"] == 3
    (day,) = {unit["date"][:10] for unit in second.report["reused_units"]}
    for form in ("report.md", "report.html"):
        assert re.search(rf"test\\?_a.py.*{day}", (second.folder / form).read_text())
    dates = etree.parse(second.folder / "junit.xml").xpath("//*[@name='hvd-ci.reused']/@value")
    assert dates and all(date.startswith(day) for date in dates)


def test_without_the_flag_everything_runs(project):
    matrix = project.matrix(COMMAND)
    assert ran(project.test(matrix)) == ran(project.test(matrix)) == ["it"]


@pytest.mark.parametrize(
    "change",
    [{"run": "true;"}, {"env": {"A": 1}}, {"setup": "true"}, {"ranks": 2}, {"timeout": "9s"}],
    ids=lambda change: next(iter(change)),
)
def test_another_setting_runs_again(project, change):
    project.test(project.matrix(COMMAND))
    assert ran(project.test(project.matrix(COMMAND | change), reuse=True)) == ["it"]
    assert ran(project.test(project.matrix(COMMAND), reuse=True)) == []


def test_another_image_runs_again(project):
    matrix, build = project.matrix(COMMAND), project.build
    project.test(matrix)
    project.build = lambda cell: replace(build(cell), key="another")
    assert ran(project.test(matrix, reuse=True)) == ["it"]


def test_another_kind_of_gpu_runs_again(project, gpus):
    matrix = project.matrix(COMMAND | {"gpus": 1}, torch="none", horovod="none")
    for capability, expected in (("8.0", ["it"]), ("8.0", []), ("9.0", ["it"])):
        gpus(1, capability)
        result = project.test(matrix, reuse=True)
        assert (result.code, ran(result)) == (0, expected)


def test_other_data_or_a_passed_value_runs_again_and_no_value_is_kept(
    project, tmp_path, monkeypatch
):
    (data := tmp_path / "data").mkdir()
    given = {"data": [{"folder": str(data), "path": "data"}], "pass-env": ["TOKEN"]}
    matrix = project.matrix({"name": "it", "run": "echo $TOKEN"} | given)
    for content, token, expected in (
        ("a", "first-secret", ["it"]),
        ("a", "first-secret", []),
        ("b", "first-secret", ["it"]),
        ("b", "other-secret", ["it"]),
    ):
        (data / "file").write_text(content)
        monkeypatch.setenv("TOKEN", token)
        result = project.test(matrix, reuse=True)
        assert ran(result) == expected and "-secret" not in result.log


def test_inputs_narrow_the_files_that_count(project):
    for name in ("one/test_a.py", "two/test_b.py", "lib/code.py", "docs/page.md"):
        project.write(name, PASSING)
    matrix = project.matrix(
        {"name": "one", "pytest": ["one"], "inputs": ["lib/*.py"]},
        {"name": "two", "pytest": ["two"], "inputs": ["two"]},
        COMMAND | {"name": "all"},
    )
    project.test(matrix)
    for edited, expected in {
        "docs/page.md": ["all"],
        "lib/code.py": ["all", "one/test_a.py"],
        "lib/new.py": ["all", "one/test_a.py"],
        # A suite's own tests and pytest's settings count, whatever `inputs` says.
        "one/test_a.py": ["all", "one/test_a.py"],
        "conftest.py": ["all", "one/test_a.py", "two/test_b.py"],
    }.items():
        project.write(edited, f"{PASSING} # edited")
        assert ran(project.test(matrix, reuse=True)) == expected, edited


def test_what_git_ignores_does_not_count(project):
    project.write(".gitignore", "scratch/")
    git(project, "init")
    matrix = project.matrix(COMMAND)
    project.test(matrix)
    for name in ("scratch/note", "images/file"):
        project.write(name, "x")
    assert ran(project.test(matrix, reuse=True)) == []
    project.write("untracked", "x")
    assert ran(project.test(matrix, reuse=True)) == ["it"]


def test_an_input_that_matches_nothing_is_refused(project):
    with pytest.raises(BadInput, match=r"matrix.yaml:\d+: the input 'scr' .* matches nothing"):
        project.test(project.matrix(COMMAND | {"inputs": ["scr"]}), reuse=True)


def test_a_failure_is_not_reused_and_voids_the_pass_before(project, tmp_path):
    flag = tmp_path / "broken"
    matrix = project.matrix({"name": "it", "run": f"test ! -e {flag}"})
    assert project.test(matrix).code == 0
    flag.touch()
    assert [project.test(matrix, reuse=reuse).code for reuse in (False, True, True)] == [1, 1, 1]


def test_a_flaky_pass_is_not_reused(project, tmp_path):
    flag = tmp_path / "tried"
    source = f"import os\ndef test_it(): assert os.path.exists('{flag}') or os.mkdir('{flag}')"
    project.write("tests/test_a.py", source)
    matrix = project.matrix(IT | {"retries": 1})
    assert project.test(matrix).report["flaky"]
    assert ran(project.test(matrix, reuse=True)) == ["tests/test_a.py"]


def test_a_pass_of_some_tests_does_not_stand_for_all(project):
    project.write("tests/test_a.py", "def test_good(): pass\ndef test_bad(): assert 0")
    matrix = project.matrix(IT)
    assert project.test(matrix, keyword="good").code == 0
    assert project.test(matrix, reuse=True).code == 1


def test_a_file_that_changes_during_the_run_keeps_no_pass(project, capsys):
    project.write("state", "before")
    matrix = project.matrix({"name": "it", "run": "echo after > state"})
    project.test(matrix, reuse=True)
    assert "state changed during the run" in capsys.readouterr().err
    project.write("state", "before")
    assert ran(project.test(matrix, reuse=True)) == ["it"]


def test_a_damaged_pass_runs_again(project):
    matrix = project.matrix(COMMAND)
    project.test(matrix)
    (kept,) = (cache_folder() / "passes").iterdir()
    kept.write_bytes(kept.read_bytes()[:-3])
    assert ran(project.test(matrix, reuse=True)) == ["it"]


@pytest.mark.parametrize(("numbers", "expected"), [([0, 1, 2], (0, 100)), ([0, 1], (1, 80))])
def test_reused_units_count_in_coverage(project, numbers, expected):
    covering(project, numbers)
    matrix = project.matrix(COVERED)
    project.test(matrix)
    result = project.test(matrix, reuse=True)
    assert (result.code, percent(result.report)) == expected
    assert result.report["reused"] == len(numbers)
