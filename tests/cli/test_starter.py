import re
import subprocess
import sys

import pytest

from hvd_ci.cli.main import run
from hvd_ci.matrix.expand.rules import refuse
from hvd_ci.matrix.load import load_matrix

WORKFLOW = ".github/workflows/hvd-ci.yml"


def test_init_writes_a_project_of_one_small_cell(tmp_path):
    assert run(["init", str(tmp_path)]) == 0

    matrix = load_matrix(tmp_path)
    (cell,) = matrix.cells
    assert (cell.name, cell.tags) == ("test-cpu-gloo-py3_8-torch2_0_0", ("smoke",))
    assert not matrix.warnings
    refuse(matrix, matrix.cells)
    assert "workflow_dispatch" in (tmp_path / WORKFLOW).read_text()
    nox = [sys.executable, "-m", "nox", "--list"]
    sessions = subprocess.run(nox, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "build-images" in sessions
    assert "test-matrix" in sessions


def test_the_commented_hints_are_valid(tmp_path, load):
    run(["init", str(tmp_path)])

    matrix = load(re.sub(r"(?m)^  # ", "  ", (tmp_path / "matrix.yaml").read_text()))

    assert (len(matrix.cells), len(matrix.suites)) == (8, 3)


def test_the_workflow_gets_the_requirement_that_is_given(tmp_path):
    assert run(["init", str(tmp_path), "--requirement", "git+https://example.com/h.git@v1"]) == 0

    assert "git+https://example.com/h.git@v1" in (tmp_path / WORKFLOW).read_text()


def test_a_bad_requirement_leaves_no_file(tmp_path):
    assert run(["init", str(tmp_path), "--requirement", "git+https://me:pw@example.com/h"]) == 2

    assert not list(tmp_path.iterdir())


def test_a_requirement_that_ci_cannot_fetch_is_asked_for(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("hvd_ci.ci.requirement.installed_requirement", lambda: None)

    run(["init", str(tmp_path)])

    assert "set HVD_CI_REQUIREMENT" in capsys.readouterr().out


@pytest.mark.parametrize(("ci", "prints_steps"), [("step", True), ("none", False)])
def test_init_can_leave_the_workflow_out(tmp_path, capsys, ci, prints_steps):
    assert run(["init", str(tmp_path), "--ci", ci, "--requirement", "hvd-ci==9"]) == 0

    assert sorted(path.name for path in tmp_path.iterdir()) == ["matrix.yaml", "noxfile.py"]
    assert ("hvd-ci==9" in capsys.readouterr().out) == prints_steps


def test_init_overwrites_nothing(tmp_path, capsys):
    (tmp_path / "matrix.yml").write_text("mine")
    (tmp_path / "noxfile.py").symlink_to("elsewhere")

    assert run(["init", str(tmp_path)]) == 0

    assert (tmp_path / "matrix.yml").read_text() == "mine"
    assert not (tmp_path / "matrix.yaml").exists()
    assert (tmp_path / "noxfile.py").is_symlink()
    assert capsys.readouterr().out.count("kept") == 2
