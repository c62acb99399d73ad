"""Where a failure is said to be, the command that repeats it, and what the run says it tested."""

import json
import re
import shlex
import time
from datetime import datetime

import pytest

from hvd_ci.cli.main import run as hvd_ci
from hvd_ci.engines import choose
from hvd_ci.runner.plan.shards import Shard
from hvd_ci.support import git

SUITE = {"name": "it", "pytest": ["tests"]}
# Each comment names the failures that belong on its line.
FILES = {
    "lib.py": """
        import json
        def parse(): json.loads("{")  # test_library
        def check():
            __tracebackhide__ = True
            assert 0
        def documented():
            '''
            >>> 1  # lib.documented
            2
            '''
    """,
    "tests/test_a.py": """
        import os, unittest, pytest, lib
        @pytest.fixture
        def broken(): raise OSError  # test_fixture
        def test_assert():
            assert 0  # test_assert
        def test_library(): lib.parse()
        def test_hidden():
            lib.check()  # test_hidden
        def test_fixture(broken): pass
        def test_no_fixture(absent):  # test_no_fixture
            pass
        @pytest.mark.forked
        def test_forked():
            os.chdir("/")
            assert 0  # test_forked
        def test_crash():
            os.abort()  # test_crash
        class TestCase(unittest.TestCase):
            def test_unittest(self):
                self.assertEqual(1, 2)  # test_unittest
    """,
    "tests/test_import.py": "\nimport absent  # tests.test_import",
    "tests/test_syntax.py": "\n\ndef (  # tests.test_syntax",
    "train.py": "def train():\n  1 / 0  # script\ntrain()",
}


@pytest.fixture
def command_line(project, monkeypatch):
    monkeypatch.delenv("HVD_CI_ENGINE", raising=False)
    monkeypatch.setattr(choose, "choose_engine", lambda name: project.engine)
    monkeypatch.chdir(project.root)
    return lambda line: hvd_ci(shlex.split(line.removeprefix("hvd-ci ")))


def first_seen(report):
    return {failure["name"]: failure["occurrences"][0] for failure in report["failures"]}


def commit(folder):
    git.run(folder, "init")
    git.run(folder, "add", ".")
    git.run(folder, "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-m", "a")
    return git.run(folder, "rev-parse", "HEAD")


def test_each_kind_of_failure_has_its_own_file_and_line(project, command_line):
    expected = {}
    for name, text in FILES.items():
        for number, line in enumerate(project.write(name, text).read_text().split("\n"), 1):
            if "# " in line:
                expected[line.partition("# ")[2]] = (name, number)
    suite = SUITE | {"pytest": ["tests", "lib.py"], "args": "--doctest-modules"}
    result = project.test(project.matrix(suite, {"name": "script", "run": "python train.py"}))
    seen = first_seen(result.report)
    assert {name: (each["file"], each["line"]) for name, each in seen.items()} == expected


def test_the_place_is_that_of_the_rank_that_failed_and_of_a_hang(project, command_line):
    source = """
        import os, time
        def test_it():
            if os.environ["HVD_CI_RANK"] == os.environ["DIES"]:
                os.abort()
            time.sleep(60)
    """
    project.write("tests/test_a.py", source)
    dies = SUITE | {"ranks": 2, "env": {"DIES": "1"}}
    hangs = SUITE | {"name": "hangs", "timeout": "5s", "env": {"DIES": "none"}}
    (failure,) = project.test(project.matrix(dies, hangs)).report["failures"]
    lines = {each["unit"]: each["line"] for each in failure["occurrences"]}
    assert lines == {"it (gloo)": 5, "hangs": 6}


def test_every_output_has_a_path_that_opens_and_github_one_from_the_top(
    project, command_line, capsys, monkeypatch
):
    project.write("sub/tests/test_a.py", "def test_it():\n    assert 0")
    project.matrix(SUITE | {"workdir": "sub"})
    commit(project.root.parent)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.root / "summary"))
    command_line("test")
    assert "at     sub/tests/test_a.py:2\n" in capsys.readouterr().out
    for page in ("report.md", "report.html"):
        assert ">sub/tests/test_a.py:2</code>" in (project.root / "results" / page).read_text()
    command_line("report results --github")
    assert ",file=my projéct/sub/tests/test_a.py,line=2::" in capsys.readouterr().out


ID = "--test tests/test_a.py::test_it"


@pytest.mark.parametrize(
    ("suites", "matrix", "expected"),
    [
        ([SUITE, {"name": "script", "run": "true"}, {"builtin": ["spark"]}], {}, f"R {ID}"),
        ([SUITE, SUITE | {"name": "more", "args": "-k beside"}], {}, f"R --suite it {ID}"),
        ([SUITE], {"cells": [{}, {"python": "3.9"}]}, f"python=3.8 R {ID}"),
        ([SUITE | {"ranks": [1, 2], "split": "file"}], {}, f"R --suite it@1 {ID}"),
        ([SUITE | {"ranks": 1}], {"controller": "openmpi-gloo"}, rf"R --unit it-gloo-\w+ {ID}"),
    ],
)
def test_the_command_says_only_what_it_must_and_runs_just_that_test(
    project, command_line, suites, matrix, expected
):
    project.write("tests/test_a.py", "def test_it(): assert 0\ndef test_beside(): pass")
    project.write("tests/test_b.py", "import absent")
    result = project.test(project.matrix(*suites, **matrix))
    first = first_seen(result.report)["test_it"]
    words = expected.replace("R", "--results results-rerun")
    assert re.fullmatch(f"hvd-ci test {words}", first["reproduce"])

    assert command_line(first["reproduce"]) == 1
    again = json.loads((project.root / "results-rerun/report.json").read_text())
    assert (again["runs"]["total"], again["problems"]) == (1, [])
    assert first_seen(again)["test_it"] == first


@pytest.mark.parametrize("split", ["none", "file"])
def test_the_command_of_a_file_that_cannot_be_collected_runs_that_file(
    project, command_line, split
):
    project.write("tests/test_a.py", "def test_it(): assert 0")
    project.write("tests/test_b.py", "import absent")
    project.matrix(SUITE | {"split": split})
    command_line("test --engine host")
    seen = first_seen(json.loads((project.root / "results/report.json").read_text()))
    command = seen["tests.test_b"]["reproduce"]
    assert "--engine host" in command
    assert command_line(command) == 1
    project.write("tests/test_b.py", "def test_it(): pass")
    assert command_line(command) == 0


def test_merged_shards_show_the_date_and_commit_of_their_run(project, command_line, tmp_path):
    matrix = project.matrix({"name": "a", "run": "true"}, {"name": "b", "run": "true"})
    project.write("notes.txt", "one")
    sha, started = commit(project.root), time.time()

    def merged():
        for index in (1, 2):
            project.results = tmp_path / "shards" / str(index)
            project.test(matrix, shard=Shard(index, 2))
        command_line(f"report {tmp_path}/shards --results {tmp_path}/out")
        return json.loads((tmp_path / "out/report.json").read_text())

    report = merged()
    assert report["commits"] == [{"sha": sha, "dirty": False}]
    date = datetime.strptime(report["date"], "%Y-%m-%dT%H:%M:%S%z")
    assert started - 1 <= date.timestamp() <= time.time()

    project.write("notes.txt", "two")
    report = merged()
    page = (tmp_path / "out/report.html").read_text()
    assert f"{sha[:12]}</code> with uncommitted changes" in page
    assert f'<time datetime="{report["date"]}">' in page
    assert "python 3.8, torch 2.0.0" in page
