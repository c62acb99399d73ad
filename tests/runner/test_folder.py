"""A results folder that the project uses too."""

import shlex
import subprocess

import pytest

from hvd_ci.cli.main import run as hvd_ci
from hvd_ci.results import records
from hvd_ci.runner.plan.shards import Shard
from hvd_ci.support.errors import BadInput

FINE = {"name": "fine", "run": "true"}
CELL = "cells/test-cpu-gloo-py3_8-torch2_0_0"
REPORTS = (*records.REPORTS, records.KEPT_BASE)


def plant(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"mine: {name}")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "name",
    [*REPORTS, ".lock", "cells", "unfinished", CELL, f"{CELL}/cell.json", f"{CELL}/build.log"],
)
def test_a_name_that_is_taken_is_refused_before_any_work(project, name):
    plant(project.results, name)
    before = contents(project.results)
    with pytest.raises(BadInput, match=f"did not write {name}"):
        project.test(project.matrix(FINE))
    assert (contents(project.results), project.built) == (before, [])


@pytest.mark.parametrize("name", REPORTS)
def test_a_file_put_in_the_place_of_a_report_stays(project, name):
    project.test(project.matrix(FINE))
    plant(project.results, name)
    before = contents(project.results)
    with pytest.raises(BadInput, match=name):
        project.test(project.matrix(FINE))
    assert hvd_ci(["report", str(project.results), "--results", str(project.results)]) == 2
    assert contents(project.results) == before


def test_a_name_that_a_suite_takes_is_refused_with_the_run_kept(project):
    project.results = project.root / "results"
    writes = {"name": "writes", "run": "mkdir -p results; echo mine > results/junit.xml"}
    with pytest.raises(BadInput, match=r"did not write junit\.xml") as refusal:
        project.test(project.matrix(writes))
    assert "Nothing was changed" not in refusal.value.remedy
    assert (project.results / "junit.xml").read_text() == "mine\n"

    (project.results / "junit.xml").unlink()
    assert hvd_ci(shlex.split(refusal.value.remedy.split("`")[1])[1:]) == 0
    assert 'tests="1"' in (project.results / "junit.xml").read_text()


def test_a_link_is_not_written_through(project):
    project.results.mkdir()
    (project.results / "report.md").symlink_to(project.write("README.md", "mine"))
    with pytest.raises(BadInput, match=r"report\.md"):
        project.test(project.matrix(FINE))


def test_other_files_stay_where_they_are_and_in_gits_sight(project):
    mine = [
        *("notes.txt", "data.xml", "run-1.json", ".notes.partial", "unfinished/notes.txt"),
        *("unfinished/report.md", "unfinished/cells/plan.txt", "cells/counts.csv"),
        *(f"{CELL}/notes.txt", f"{CELL}/.notes.partial", "cells/liver/notes.txt"),
    ]
    unseen = ["cells/liver/cell.json", f"{CELL}/coverage-fine/notes.txt"]
    plant(project.results, *mine, *unseen)
    before = contents(project.results)
    matrix = project.matrix(FINE, {"name": "more", "run": "true"})
    assert [project.test(matrix, suites=only).code for only in ((), (), ("fine",))] == [0, 0, 0]

    assert before.items() <= contents(project.results).items()
    git = ["git", "-C", project.results.parent]
    subprocess.run([*git, "init", "-q"], check=True)
    seen = subprocess.check_output([*git, "ls-files", "-o", "--exclude-standard", "results"])
    assert sorted(seen.decode().split()) == sorted(f"results/{name}" for name in mine)


def test_the_users_gitignore_stays(project):
    plant(project.results, ".gitignore")
    assert project.test(project.matrix(FINE)).code == 0
    assert (project.results / ".gitignore").read_text() == "mine: .gitignore"


def test_a_page_from_the_projects_template_is_known_again(project):
    project.write("templates/report.md.j2", "ours")
    assert [project.test(project.matrix(FINE)).code for _ in range(2)] == [0, 0]


def test_another_run_below_the_folder_rescues_nothing(project):
    top, project.results = project.results, project.results / "earlier"
    assert project.test_file("def test_a(): pass").code == 0
    project.results = top
    skipped = project.test_file("import pytest\ndef test_a(): pytest.skip()")
    assert skipped.report["reasons"] == ["every test was skipped"]


def test_only_a_true_part_of_a_run_may_prove_nothing(project, gpus):
    gpus(0)
    matrix = project.matrix({**FINE, "gpus": 1}, cells=({}, {"python": "3.9"}))
    shards = (None, Shard(1, 1), Shard(1, 2))
    assert [project.test(matrix, allow_not_run=True, shard=s).code for s in shards] == [1, 1, 0]
