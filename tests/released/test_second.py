"""What the second release wrote still works.

`second/` is a project as commit 6ffe5a3 left it after `init`, `lock`, `render`, `list --json` and
`test smoke`, less its larger generated files and with its paths made neutral. Never edit it.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from hvd_ci.cli.main import run
from tests.ci.github_server import INPUTS
from tests.released.test_first import LATER_RULES, as_json


@pytest.fixture
def second(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("second"), tmp_path / "second"))
    monkeypatch.delenv("HVD_CI_IMAGE", raising=False)
    return tmp_path / "second"


def test_its_locks_are_current_and_its_generated_files_are_renewed(second):
    assert run(["lock", "--check"]) == 0
    assert [run(["render", *check]) for check in (["--check"], [], ["--check"])] == [1, 0, 0]


def test_its_cells_have_the_same_names_axes_suites_and_rules(second, capsys):
    before, now = json.loads((second / "list.json").read_text()), as_json(capsys, "list")
    for old, new in zip(before, now, strict=True):
        new["notes"] = [note for note in new["notes"] if not note.startswith(LATER_RULES)]
        assert {key: new[key] for key in old} == old


@pytest.mark.parametrize("base", ["results", "results/report.json"])
def test_its_results_open_whole_and_serve_as_a_base(second, capsys, base):
    before = json.loads((second / "results/report.json").read_text())
    now = as_json(capsys, "report", "results", "--base", base)
    assert (now["ok"], now["tests"], now["runs"]) == (True, before["tests"], before["runs"])
    assert [each["test"] for each in now["flaky"]] == ["checks.test_b::test_flaky"]
    for key in ("outcomes", "coverage", "packages"):
        assert now["cells"][0][key] == before["cells"][0][key]
    assert (now["compared"], now["removed"], now["new_cells"]) == (True, [], [])


def test_its_noxfile_runs_the_commands(second):
    argv = [sys.executable, "-m", "nox", "-s", "build-images", "test-matrix", "--", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("Usage: hvd-ci")) == (0, 2), done.stderr


def test_its_workflow_has_the_inputs_of_dispatch_and_only_options_that_exist(second, capsys):
    workflow = yaml.safe_load((second / ".github/workflows/hvd-ci.yml").read_text())
    assert set(workflow[True]["workflow_dispatch"]["inputs"]) == INPUTS
    steps = (step for job in workflow["jobs"].values() for step in job["steps"])
    scripts = "\n".join(step.get("run", "") for step in steps).replace("\\\n", " ")
    calls = re.findall(r"\bhvd-ci (plan|build|test|report|export|render|lock) (.*)", scripts)
    assert {command for command, _ in calls} >= {"plan", "build", "test", "report", "export"}
    for command, arguments in calls:
        assert run([command, "--help"]) == 0
        known = re.findall(r"--[\w-]+", capsys.readouterr().out)
        assert set(re.findall(r"--\w[\w-]+", arguments)) <= set(known)


@pytest.mark.real
def test_a_new_run_replaces_its_results_and_is_compared_with_them(second, capsys):
    (second / "gone").touch()
    arguments = ("smoke", "--engine=host", "--base", "results", "--fail-on-new-skips")
    report = as_json(capsys, "test", *arguments, code=1)
    assert [entry["test"] for entry in report["newly_skipped"]] == ["checks.test_a::test_feature"]
    assert (report["removed"], report["newly_failed"], report["new_cells"]) == ([], [], [])
    assert not list(second.glob("results/cells/*/mine-checks-*"))
