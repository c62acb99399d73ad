"""What was never published gets exit code 2, and the nearest thing that was."""

import shutil
from types import SimpleNamespace

import pytest
from packaging.specifiers import SpecifierSet

from hvd_ci.cli.main import run
from hvd_ci.lock.solvers import conda
from hvd_ci.support.errors import BadInput, Failed, Impossible
from tests.index_server import PYTHON

MINOR = int(PYTHON.split(".")[1])


def wheel(minor):
    return f"cp3{minor}-cp3{minor}-manylinux1_x86_64.manylinux2014_aarch64"


@pytest.fixture
def torch(index):
    for version, minors in {
        "2.3.0": [MINOR],
        "2.4.0": [MINOR - 2, MINOR - 1],
        "2.5.0": [MINOR + 1],
        "2.6.0": [MINOR],
        "2.7.0": [MINOR],
    }.items():
        for minor in minors:
            index.add("torch", version, tag=wheel(minor))
    index.add("torch", "2.4.0", tag=f"cp3{MINOR}-cp3{MINOR}-win_amd64")


def cell(torch, more=""):
    return f"baseline: {{python: '{PYTHON}', torch: {torch}}}\n{more}"


def test_a_release_with_no_wheel_for_this_python(bare_project, torch):
    with pytest.raises(Impossible, match=f"torch 2.4.0: .* no wheel for Python {PYTHON}") as raised:
        bare_project.recipes(cell("2.4.0"))
    assert raised.value.remedy.endswith(f"use python 3.{MINOR - 1} or torch 2.3.0 or torch 2.6.0.")


def test_a_version_that_was_never_released(bare_project, torch):
    with pytest.raises(Impossible, match="no such release") as raised:
        bare_project.recipes(cell("2.6.5"))
    assert raised.value.remedy.endswith("use torch 2.6.0 or torch 2.7.0.")


def test_what_a_rule_refuses_is_not_offered(bare_project, torch):
    rule = "rules: {id: no, when: {torch: 2.6.0}, refuse: Use another., reason: It breaks.}"
    with pytest.raises(Impossible) as raised:
        bare_project.recipes(cell("2.5.0", rule))
    assert raised.value.remedy.endswith("torch 2.3.0 or torch 2.7.0.")


def test_a_conflict_is_no_missing_release(bare_project, torch):
    with pytest.raises(Failed, match="do not resolve") as raised:
        bare_project.recipes(cell("2.3.0", "cells: {constraints: [torch>2.5]}"))
    assert raised.value.exit_code == 1


def test_the_other_cells_are_locked_all_the_same(bare_project, torch, capsys):
    bare_project.matrix(cell("2.3.0", "cells: {torch: [2.4.0, 2.6.0]}"))
    assert run(["lock", "-f", str(bare_project.path)]) == 2
    statuses = [line.split()[0] for line in capsys.readouterr().out.splitlines() if line[0] != " "]
    assert statuses == ["failed", "locked"]


@pytest.mark.parametrize(("asked", "offered"), [("3.8.9", "3.8.8"), ("3.8.1", "3.8.10")])
def test_a_python_that_conda_forge_skipped(bare_project, torch, monkeypatch, asked, offered):
    def solve(specs, platform):
        versions = specs[0].removeprefix("python ")
        allowed = SpecifierSet(versions if versions[0] in "<>" else f"=={versions}")
        for version in allowed.filter(["3.8.10", "3.8.8", "3.7.12"]):
            return [SimpleNamespace(name="python", version=version)]
        raise conda.Unsolvable(f"conda-forge has no {specs}")

    monkeypatch.setattr(conda, "solve", solve)
    with pytest.raises(Impossible, match=f"no Python {asked}") as raised:
        bare_project.recipes(f"baseline: {{python: {asked}, torch: 2.3.0}}")
    assert raised.value.remedy.endswith(f"use python {offered}.")


REFUSING = "rules: {id: no, when: {torch: '%s'}, refuse: Use another., reason: It breaks.}"


def test_a_range_is_judged_by_the_version_that_it_locks_to(bare_project, torch):
    (recipe,) = bare_project.recipes(cell("torch>=2", REFUSING % ">=2.8"))
    assert recipe.packages["torch"] == "2.7.0"
    # Once with the lock that is there, and once with none.
    for _ in range(2):
        with pytest.raises(BadInput, match=r"`torch>=2` locks to 2\.7\.0\.\n.*: Use another"):
            bare_project.recipes(cell("torch>=2", REFUSING % "2.7.*"))
        shutil.rmtree(bare_project.images, ignore_errors=True)


def advice(project, matrix):
    with pytest.raises(BadInput, match="is refused by the rule") as raised:
        project.recipes(matrix)
    return raised.value.message.partition("that no rule refuses: ")[2]


def test_a_refusal_offers_only_what_has_a_wheel(bare_project, torch):
    assert advice(bare_project, cell("2.6.0", REFUSING % "2.6.0")) == "torch 2.3.0 or torch 2.7.0."


def test_a_refusal_that_takes_two_changes(bare_project, torch):
    said = advice(bare_project, cell("2.6.0", REFUSING % "!=2.5.0"))
    assert said == f"torch 2.5.0 with python 3.{MINOR + 1}."


def test_a_refusal_that_no_version_mends_offers_none(bare_project, torch):
    assert advice(bare_project, cell("2.6.0", REFUSING % "any")) == ""


def test_a_refusal_needs_no_index(bare_project, torch, index):
    index.outage = 1000
    assert advice(bare_project, cell("2.6.0", REFUSING % "2.6.0")) == ""


def test_a_horovod_that_was_never_released(bare_project, torch, index):
    for version in ("0.24.2", "0.24.3", "0.25.0"):
        index.add_source("horovod", version)
    with pytest.raises(Impossible, match=r"horovod 0\.24\.4: .* no such release") as raised:
        bare_project.recipes(f"baseline: {{horovod: 0.24.4, python: '{PYTHON}', torch: 2.3.0}}")
    assert raised.value.remedy.endswith("use horovod 0.24.3 or horovod 0.25.0.")


def test_a_cuda_that_conda_forge_skipped(bare_project, torch, monkeypatch):
    def solve(specs, platform):
        if specs[0].startswith("python"):
            return [SimpleNamespace(name="python", version=f"{PYTHON}.0")]
        if specs[0] == "cuda-version <12.7":
            return [SimpleNamespace(name="cuda-version", version="12.6")]
        raise conda.Unsolvable(f"conda-forge has no {specs}")

    monkeypatch.setattr(conda, "solve", solve)
    with pytest.raises(Impossible, match=r"no CUDA 12\.7") as raised:
        bare_project.recipes(cell("2.3.0, device: gpu, cuda: '12.7'"))
    assert "use cuda 12.6, or give a `base`" in raised.value.remedy
