"""Each run of a suite has the project to itself, and what it wrote comes back."""

import os
import subprocess
import threading

import pytest

from hvd_ci.runner.project import views
from hvd_ci.support.errors import BadInput

TWO_CELLS = ({}, {"torch": "1.13.1"})
SCRATCH = "echo $HVD_CI_CELL >scratch; sleep 0.4; [ $(cat scratch) = $HVD_CI_CELL ]; rm scratch"


def run(project, script, **suite):
    return project.test(project.matrix({"name": "it", "run": script, **suite}))


def files_of(project):
    paths = (path for path in project.root.rglob("*") if path.is_file())
    found = {str(path.relative_to(project.root)): path.read_text() for path in paths}
    return {name: text for name, text in found.items() if name != "matrix.yaml"}


@pytest.mark.parametrize("why_not", [None, "allows no mounts", "has over 1 files"])
def test_two_cells_do_not_fail_each_other(project, monkeypatch, capsys, why_not):
    if why_not == "allows no mounts":
        monkeypatch.setenv("HVD_CI_ISOLATION", "copy")
    elif why_not:
        monkeypatch.setattr(views, "MOST_FILES", 1)
    result = project.test(project.matrix({"name": "it", "run": SCRATCH}, cells=TWO_CELLS))

    assert result.code == 0
    said = capsys.readouterr().err
    assert why_not in said if why_not else "take turns" not in said


def test_a_later_suite_starts_from_the_same_files(project):
    project.write("fixture", "clean")
    spoils = {"name": "a", "run": "[ $(cat fixture) = clean ]; echo spoilt >fixture", "ranks": 1}
    suites = [spoils | {"name": name, "memory": "60gb"} for name in "abc"]
    assert project.test(project.matrix(*suites)).code == 0


def test_ranks_share_one_view(project):
    meets = "touch $HVD_CI_RANK; until [ -e 0 -a -e 1 ]; do sleep 0.02; done"
    assert run(project, meets, ranks=2, timeout="20s").code == 0


def test_what_a_suite_wrote_removed_or_renamed_reaches_the_project(project):
    for name in ("edited", "removed/file", "old", "kind", "same"):
        project.write(name, "before")
    script = "echo -n after >edited; rm -r removed kind; mv old new; mkdir kind; touch kind/made"

    assert run(project, script).code == 0
    assert files_of(project) == {
        "edited": "after",
        "new": "before",
        "kind/made": "",
        "same": "before",
    }


def test_nothing_is_written_over_what_the_user_changed_meanwhile(project, tmp_path, capsys):
    names = ("edited", "removed", "renamed")
    for name in names:
        project.write(name, "before")

    def user():
        project.wait_for("started")
        for name in (*names[:2], "new", "taken"):
            project.write(name, "the user's")
        (tmp_path / "go").touch()

    threading.Thread(target=user).start()
    script = f"""
        touch started; until [ -e {tmp_path}/go ]; do sleep 0.02; done
        echo suite | tee edited new; rm removed started; mv renamed taken
    """
    assert run(project, script, timeout="30s").code == 0
    mine = dict.fromkeys(("edited", "removed", "new", "taken"), "the user's")
    assert files_of(project) == mine | {"renamed": "before"}
    assert "edited was changed during the run" in capsys.readouterr().err


def test_git_finds_a_view_as_clean_as_the_project(project):
    os.utime(project.write("tracked", "text"), (1e9, 1e9))
    who = "-c user.name=t -c user.email=t@example.com"
    script = f"git init -q; git add tracked; git {who} commit -qm first"
    subprocess.run(["sh", "-ec", script], cwd=project.root, check=True)

    assert run(project, "git diff-index --quiet HEAD").code == 0
    assert run(project, "echo more >tracked; git diff-index --quiet HEAD").code == 1


def test_a_suites_own_report_in_the_results_folder_is_not_replaced(project):
    project.results = project.root / "results"
    with pytest.raises(BadInput, match=r"did not write report\.json"):
        run(project, "mkdir -p results; echo mine >results/report.json")
    assert (project.results / "report.json").read_text() == "mine\n"
