"""`test --reuse`: what is taken from an earlier run, and what never is."""

import json
import os
import re
import socket
import subprocess
from dataclasses import replace

import pytest
from lxml import etree

from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import cache_folder
from tests.runner.test_coverage import SUITE as COVERED
from tests.runner.test_coverage import covering, percent

PASSING = "def test_it(): pass"
IT = {"name": "it", "pytest": ["tests"], "split": "file"}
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
    matrix = project.matrix({"name": "it", "run": "echo $TOKEN; cat data/file"} | given)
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


def test_a_unit_runs_again_only_if_what_it_read_has_changed(project, capsys):
    project.write("tests/test_a.py", f"import one\n{PASSING}")
    project.write("tests/test_b.py", "def test_it(): open('table.txt').read()")
    for name in ("one.py", "table.txt", "lib/code.py", "README.md"):
        project.write(name)
    matrix = project.matrix(IT, COMMAND | {"name": "named", "inputs": ["lib/*.py"]})
    project.test(matrix)
    for edited, expected in {
        "README.md": [],
        "lib/new.py": ["named"],
        "one.py": ["tests/test_a.py"],
        "table.txt": ["tests/test_b.py"],
        "conftest.py": ["tests/test_a.py", "tests/test_b.py"],
    }.items():
        project.write(edited, f"{PASSING} # edited")
        assert ran(project.test(matrix, reuse=True)) == expected, edited
    assert "tests/test_a.py: runs again, as one.py has changed" in capsys.readouterr().err


READERS = {
    "a child": "! bash -c 'grep -q bad ignored/value'",
    "a computed name": "name=ignored/val; ! grep -q bad ${name}ue",
    "a link": "! grep -q bad link",
    "a folder's descriptor": "! grep -rq bad ignored",
    "a size": "[ $(stat -c %s ignored/value) = 4 ]",
    "a thread": 'python -c "import concurrent.futures as f; '
    "assert f.ThreadPoolExecutor().submit(lambda: open('link').read()).result() != 'bad'\"",
    "a new link": 'ls $TMPDIR/l || ln -s "$PWD/ignored/value" $TMPDIR/l; grep -q good $TMPDIR/l',
    "a copy": "cp ignored/value $TMPDIR; ! grep -q bad $TMPDIR/value",
    "a rename": "mv ignored/value moved; ! grep -q bad moved || exit 1; mv moved ignored/value",
}


@pytest.mark.parametrize("script", READERS.values(), ids=READERS)
def test_every_way_of_reading_counts_whatever_git_and_inputs_say(project, script):
    project.write(".gitignore", "ignored/")
    git(project, "init")
    project.write("ignored/value", "good")
    (project.root / "link").symlink_to("ignored/value")
    matrix = project.matrix({"name": "it", "run": script, "inputs": [".gitignore"]})
    assert project.test(matrix).code == 0
    assert ran(project.test(matrix, reuse=True)) == []
    os.utime(project.write("ignored/value", "bad"), (1e9, 1e9))
    assert project.test(matrix, reuse=True).code == 1


@pytest.mark.parametrize("script", ["[ ! -e cases/new ]", "[ $(ls cases | wc -l) = 1 ]"])
def test_a_file_that_was_not_there_counts(project, script):
    project.write("cases/old")
    matrix = project.matrix({"name": "it", "run": script})
    assert project.test(matrix).code == 0
    project.write("cases/new")
    assert project.test(matrix, reuse=True).code == 1


def test_a_link_in_the_middle_of_a_path_counts(project):
    for name in ("v1/cases/good", "v2/cases/bad"):
        project.write(name)
    (link := project.root / "current").symlink_to("v1")
    matrix = project.matrix({"name": "it", "run": '[ "$(ls current/cases)" = good ]'})
    assert project.test(matrix).code == 0
    link.unlink()
    link.symlink_to("v2")
    assert project.test(matrix, reuse=True).code == 1


def test_a_unit_that_asks_a_server_of_the_machine_always_runs(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        results = [
            project.test(project.matrix(COMMAND | {"run": script}), reuse=True) for _ in "ab"
        ]
    assert (results[1].code, ran(results[1])) == (0, ["it"])


def test_a_file_above_the_matrix_counts(project):
    project.write("value", "good")
    git(project, "init")
    project.root /= "ci"
    matrix = project.matrix({"name": "it", "run": "grep good ../value"})
    assert project.test(matrix).code == 0
    assert ran(project.test(matrix, reuse=True)) == []
    project.write("../value", "bad")
    assert project.test(matrix, reuse=True).code == 1


def test_a_suite_with_a_network_always_runs(project, capsys):
    matrix = project.matrix(COMMAND | {"network": "host"})
    assert [ran(project.test(matrix, reuse=True)) for _ in "ab"] == [["it"], ["it"]]
    assert "cannot be reused, as its suite has a network" in capsys.readouterr().err


def test_a_test_may_trace_a_process_itself_and_then_always_runs(project):
    traces = "import ctypes, os; child = os.fork(); child or os._exit(ctypes.CDLL(None).ptrace(0))"
    matrix = project.matrix({"name": "it", "run": f"python -c '{traces}; assert not os.wait()[1]'"})
    results = [project.test(matrix, reuse=True) for _ in "ab"]
    assert (results[0].code, results[1].code, ran(results[1])) == (0, 0, ["it"])


def test_passes_flow_only_from_a_pull_requests_base(project, monkeypatch):
    matrix = project.matrix(COMMAND)
    for branch, base, expected in (
        ("refs/pull/1/merge", "main", ["it"]),
        ("refs/pull/1/merge", "main", []),
        ("refs/pull/2/merge", "main", ["it"]),
        ("refs/heads/main", "", ["it"]),
        ("refs/pull/3/merge", "main", []),
        ("refs/heads/other", "", ["it"]),
    ):
        monkeypatch.setenv("GITHUB_REF", branch)
        monkeypatch.setenv("GITHUB_BASE_REF", base)
        assert ran(project.test(matrix, reuse=True)) == expected, branch


@pytest.mark.parametrize(
    ("branch", "request_", "base"),
    [
        ("GITHUB_REF", "GITHUB_HEAD_REF", "GITHUB_BASE_REF"),
        ("BUILDKITE_BRANCH", "BUILDKITE_PULL_REQUEST", "BUILDKITE_PULL_REQUEST_BASE_BRANCH"),
        ("CI_COMMIT_REF_NAME", "CI_MERGE_REQUEST_IID", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"),
    ],
)
def test_a_pull_request_named_like_its_base_gives_it_no_pass(
    project, monkeypatch, branch, request_, base
):
    matrix = project.matrix(COMMAND)
    monkeypatch.setenv(branch, "main")
    for number, expected in (("1", ["it"]), ("1", []), ("2", ["it"]), ("", ["it"]), ("3", [])):
        monkeypatch.setenv(request_, number)
        monkeypatch.setenv(base, number and "main")
        assert ran(project.test(matrix, reuse=True)) == expected, number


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


def test_a_test_that_spoils_its_own_next_run_runs_again(project):
    project.write("state", "before")
    matrix = project.matrix({"name": "it", "run": "grep before state; echo after > state"})
    assert [project.test(matrix, reuse=True).code for _ in "ab"] == [0, 1]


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
