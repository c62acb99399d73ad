"""From the record in an image to every form of the report."""

import json
import subprocess
import sys

import pytest

from hvd_ci.cli.main import run

WARNING = "`import tensorflow, torch` fails: <b>no</b>. Import torch before tensorflow."


@pytest.fixture
def verified(project, tmp_path):
    """The file that the build's last step leaves."""
    python = tmp_path / "image/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", python], check=True)
    project.image = str(python / "bin/python")
    return python.parent / "verified.json"


def run_tests(project):
    cells = [{}, {"python": "3.9"}, {"tensorflow": "none"}]
    matrix = project.matrix({"name": "it", "run": "true"}, tensorflow="2.12.0", cells=cells)
    return project.test(matrix)


def test_a_cached_image_passes_and_every_form_warns(project, verified, capsys):
    verified.write_text(json.dumps([{"ok": True}, {"ok": True, "warning": WARNING}]))
    result = run_tests(project)

    assert result.code == 0
    assert {cell["state"] for cell in result.report["cells"]} == {"passed"}
    assert sorted(cell["warnings"] for cell in result.report["cells"]) == [[], [WARNING], [WARNING]]
    for name in ("report.md", "report.html"):
        page = (result.folder / name).read_text("utf-8")
        assert "<b>no" not in page
        assert page.count("<code>import tensorflow, torch</code>") == 1
        assert "Import torch before tensorflow" in page
    capsys.readouterr()
    assert run(["report", str(result.folder), "--github"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert f"Warnings {WARNING} in [" in shown
    assert "PASSED: 1 warning" in shown
    assert f"::warning title=Verified with a warning::{WARNING}%0Atest-cpu" in shown


def test_a_record_that_cannot_be_read_is_not_taken_for_a_clean_one(project, verified):
    verified.write_text("{")
    warnings = [each for cell in run_tests(project).report["cells"] for each in cell["warnings"]]
    assert len(warnings) == 2
    assert warnings[0].startswith("The warnings of its verification cannot be read: json.")
