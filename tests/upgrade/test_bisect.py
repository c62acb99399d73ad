import json

import pytest

from hvd_ci.cli.main import run
from hvd_ci.engines import choose
from tests.index_server import PYTHON
from tests.projects import RecordingEngine, fail_step


@pytest.fixture
def engine(monkeypatch):
    recording = RecordingEngine()
    recording.verified = []
    monkeypatch.setattr(choose, "choose_engine", lambda name: recording)
    return recording


def fails_when(engine, condition):
    def hook(phase, recipe, log):
        if phase == "verify":
            engine.verified.append(recipe.packages)
            if condition(recipe.packages):
                fail_step(recipe, log, "verify", "error: broken")

    engine.hook = hook


@pytest.fixture
def bisect(bare_project, index, capsys):
    index.add("torch", "2.3.0")
    index.add("torch", "2.4.0")
    for minor in range(1, 8):
        index.add("pytorch_lightning", f"2.{minor}", requires=["absent"] if minor == 4 else [])
    index.add("pytorch_lightning", "2.6rc1")
    bare_project.write(
        "matrix.yaml",
        f"""
        baseline: {{python: '{PYTHON}', torch: 2.3.0, lightning: 2.1}}
        cells: [{{tags: [old]}}, {{torch: 2.4.0, lightning: 2.7, debug-info: false, tags: [new]}}]
        """,
    )

    def command(*arguments):
        code = run(["bisect", *arguments, "--json", "-f", str(bare_project.path)])
        out, err = capsys.readouterr()
        return json.loads(out) if code == 0 else (code, err)

    return command


ALONG = ("old", "--axis", "lightning")


def test_it_finds_a_fix_steps_over_a_broken_release_and_compiles_once(bisect, engine, bare_project):
    fails_when(engine, lambda packages: packages["pytorch-lightning"] < "2.5")
    answer = bisect(*ALONG, "--good", "2.7", "--bad", "2.1")
    assert (answer["good"], answer["bad"], answer["skipped"]) == ("2.5", "2.3", ["2.4"])
    assert "was fixed in 2.5" in answer["summary"]
    assert len(engine.compiles) == 1
    assert not bare_project.images.exists()


def test_pre_releases_are_tried_on_request(bisect, engine):
    fails_when(engine, lambda packages: packages["pytorch-lightning"] > "2.5")
    assert bisect(*ALONG, "--good", "2.5", "--bad", "2.7")["bad"] == "2.6"
    assert bisect(*ALONG, "--good", "2.5", "--bad", "2.7", "--pre")["bad"] == "2.6rc1"


def test_an_interrupted_search_does_not_repeat_its_verdicts(bisect, engine):
    def interrupted_at_third(packages):
        if len(engine.verified) == 3:
            raise KeyboardInterrupt
        return packages["pytorch-lightning"] > "2.5"

    fails_when(engine, interrupted_at_third)
    assert bisect(*ALONG, "--good", "2.1", "--bad", "2.7")[0] == 130
    assert bisect(*ALONG, "--good", "2.1", "--bad", "2.7")["bad"] == "2.6"
    assert [packages["pytorch-lightning"] for packages in engine.verified].count("2.7") == 1


def test_between_two_cells_it_names_the_change_that_matters(bisect, engine):
    fails_when(engine, lambda packages: packages["pytorch-lightning"] == "2.7")
    assert bisect("--good", "old", "--bad", "new")["changes"] == ["lightning 2.1 -> 2.7"]


def test_a_variant_package_is_searched_by_its_own_releases(bisect, engine, index):
    for version in ("1.8.0", "1.8.1b1", "1.9.0"):
        index.add("mxnet_cu101mkl", version)
    fails_when(engine, lambda packages: packages["mxnet-cu101mkl"] != "1.8.0")
    ends = ("--good", "mxnet-cu101mkl==1.8.0", "--bad", "1.9.0")
    assert bisect("old", "--axis", "mxnet", *ends, "--pre")["bad"] == "1.8.1b1"


def test_an_unknown_release_is_bad_input(bisect, engine):
    code, said = bisect(*ALONG, "--good", "2.1", "--bad", "2.99")
    assert (code, "no release 2.99" in said) == (2, True)


def test_a_declared_package_is_searched_and_listed_as_outdated(
    bisect, engine, bare_project, index, capsys
):
    index.add("speed", "1.0")
    for minor in range(1, 6):
        index.add("torch_scatter", f"2.{minor}", requires=["speed; extra == 'fast'"])
    bare_project.write(
        "matrix.yaml",
        f"""
        packages: {{scatter: {{distribution: torch-scatter}}}}
        baseline: {{python: '{PYTHON}', torch: 2.3.0, scatter: "torch-scatter[fast]==2.3"}}
        """,
    )
    fails_when(engine, lambda packages: packages["torch-scatter"] >= "2.4")
    answer = bisect("test-*", "--axis", "scatter", "--good", "2.1", "--bad", "2.5")
    assert (answer["good"], answer["bad"], len(engine.compiles)) == ("2.3", "2.4", 1)
    assert all("speed" in packages for packages in engine.verified)
    assert run(["outdated", "--axis", "scatter", "--json", "-f", str(bare_project.path)]) == 0
    assert [row["version"] for row in json.loads(capsys.readouterr().out)] == ["2.4", "2.5"]


def test_a_release_that_the_cells_python_cannot_have_is_not_blamed(bisect, engine, index):
    index.add("pytorch_lightning", "2.5.1", tag="cp399-cp399-manylinux1_x86_64")
    fails_when(engine, lambda packages: packages["pytorch-lightning"] > "2.5")
    answer = bisect(*ALONG, "--good", "2.5", "--bad", "2.7")
    assert (answer["good"], answer["bad"], answer["skipped"]) == ("2.5", "2.6", ["2.5.1"])
