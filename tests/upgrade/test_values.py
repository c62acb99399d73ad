"""`outdated` and `bisect` in cells whose axes are not plain releases."""

import json
import platform

import pytest

from hvd_ci.cli.main import run
from hvd_ci.engines import choose
from hvd_ci.support.errors import BadInput
from hvd_ci.upgrade.bisect import along_axis, between_cells
from hvd_ci.upgrade.search import Trial
from tests.index_server import PYTHON
from tests.projects import RecordingEngine, fail_step


def failing(condition):
    return lambda cell: Trial("bad" if condition(cell) else "good")


def outdated(project, capsys, *arguments):
    assert run(["outdated", *arguments, "-f", str(project.path)]) == 0
    return " ".join(capsys.readouterr().out.split())


def test_what_has_no_release_is_named_and_not_looked_up(bare_project, index, capsys):
    index.add("ops", "9.0")
    bare_project.write("csrc/setup.py", "")
    bare_project.matrix(
        """
        packages: {ops: {compile: {after: [torch]}}}
        baseline: {horovod: none, python: existing, torch: existing, ops: {path: csrc}}
        """
    )
    said = outdated(bare_project, capsys)
    assert said.endswith("left out: torch (existing), ops (path:csrc)")
    assert "9.0" not in said
    assert outdated(bare_project, capsys, "--axis", "horovod").endswith("horovod (none)")


def test_an_existing_package_has_no_releases_to_search(bare_project):
    matrix = bare_project.matrix("baseline: {python: existing, torch: existing}")
    with pytest.raises(BadInput, match=r"matrix\.yaml:1: Give it a version"):
        along_axis(matrix, matrix.baseline, "torch", ("2.0", "2.1"), False, failing(bool))


@pytest.mark.parametrize(
    "key", ["pip", "extra-pip", "constraints", "overrides", "build-constraints"]
)
def test_a_setting_that_differs_reaches_the_trial(bare_project, key):
    matrix = bare_project.matrix(
        f"""
        baseline: {{python: 3.9, torch: 2.0.0}}
        cells: [{{}}, {{{key}: [six<2], conda: [ucx], resolution: lowest, horovod: none}}]
        """
    )
    judge = failing(lambda cell: any(text == "six<2" for _, text in cell.requested.plain))
    assert between_cells(matrix, *matrix.cells, judge).changes == [f"{key} changed"]


@pytest.mark.parametrize(
    ("condition", "change"),
    [
        (lambda cell: cell.horovod is None, "horovod 0.28.1 -> none"),
        (lambda cell: cell.resolution == "lowest", "resolution highest -> lowest"),
        (lambda cell: cell.packages["mpi4py"].version == "3.1.5", "pip changed"),
        (lambda cell: cell.packages["ops"].source, "ops 1.0 -> path:csrc"),
        (lambda cell: cell.existing, "python 3.9 -> existing"),
    ],
)
def test_each_kind_of_value_can_be_the_change(bare_project, condition, change):
    bare_project.write("csrc/setup.py", "")
    matrix = bare_project.matrix(
        """
        packages: {ops: {compile: {after: [torch]}}}
        baseline: {python: 3.9, torch: 2.0.0, controller: mpich, ops: 1.0, pip: [mpi4py==3.1.4]}
        cells:
          - {}
          - {horovod: none, resolution: lowest, pip: [mpi4py==3.1.5], ops: {path: csrc},
             python: existing, torch: existing}
        """
    )
    assert between_cells(matrix, *matrix.cells, failing(condition)).changes == [change]


def test_a_companion_does_not_go_back_under_the_lowest_resolution(bare_project, index, capsys):
    index.add("torchvision", "0.1.0")
    for torch, vision in (("2.3.0", "0.18.0"), ("2.4.0", "0.19.0")):
        index.add("torch", torch)
        index.add("torchvision", vision, requires=[f"torch=={torch}"])
    bare_project.matrix(
        f"""
        baseline:
          {{horovod: none, python: '{PYTHON}', torch: 2.3.0, torchvision: 0.18.0,
           resolution: lowest}}
        """
    )
    assert "2.4.0 resolves with torchvision 0.19.0" in outdated(bare_project, capsys)


def test_an_axis_beside_existing_packages_is_listed_and_searched(
    bare_project, index, capsys, monkeypatch
):
    found = {
        "program": "/usr/bin/python3", "python": platform.python_version(), "headers": True,
        "sites": [], "glibcxx": 30,
        "packages": [{"name": "torch", "version": "2.3.0", "digest": "0"}],
    }  # fmt: skip
    engine = RecordingEngine()
    engine.inspect_python = lambda base: f"hvd-ci survey: {json.dumps(found)}"
    monkeypatch.setattr(choose, "choose_engine", lambda name: engine)
    index.add("torch", "2.4.0")
    for version, torch in (("1.0", "2"), ("1.1", "2"), ("1.2", "2"), ("2.0", "2.4")):
        index.add("timm", version, requires=[f"torch>={torch}"])
    bare_project.matrix(
        """
        packages: {timm: {}}
        baseline: {horovod: none, python: existing, torch: existing, timm: 1.0}
        """
    )
    said = outdated(bare_project, capsys)
    assert "timm 1.0 -> 1.2 resolves timm 1.0 -> 2.0 no " in said

    engine.hook = lambda _, recipe, log: (
        recipe.packages["timm"] > "1.0" and fail_step(recipe, log, "verify", "error: no")
    )
    ends = ("--good", "1.0", "--bad", "1.2")
    assert run(["bisect", "*", "--axis", "timm", *ends, "-f", str(bare_project.path)]) == 0
    assert "it broke in 1.1" in capsys.readouterr().out


@pytest.mark.parametrize("entry", ["mpi4py==3.1.4", "-r pins.txt"])
def test_a_listed_pin_gives_way_to_the_release_that_is_tried(bare_project, index, entry):
    for version in ("3.1.4", "3.1.5", "3.1.6"):
        index.add_source("mpi4py", version)
    bare_project.write("pins.txt", "mpi4py==3.1.4\n")
    matrix = bare_project.matrix(
        f"baseline: {{python: 3.9, horovod: none, controller: mpich, pip: [{entry}]}}"
    )

    def judge(cell):
        tried, requested = cell.packages["mpi4py"].text, cell.requested
        assert {*(requested.all_of("overrides") or requested.all_of("pip"))} <= {tried}
        return Trial("good" if tried == "mpi4py==3.1.4" else "bad")

    answer = along_axis(matrix, matrix.baseline, "mpi4py", ("3.1.4", "3.1.6"), False, judge)
    assert answer.bad == "3.1.5"
