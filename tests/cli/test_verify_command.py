import json
import venv

import pytest

from hvd_ci.build.cell_builder import CellBuilder
from hvd_ci.build.result import BuildResult
from hvd_ci.cli.main import run
from hvd_ci.engines.choose import choose_engine
from hvd_ci.matrix.axes import Package
from hvd_ci.matrix.expand.catalog import builtin_catalog
from hvd_ci.matrix.model import Cell
from hvd_ci.recipe.steps.expectation import expectation_for
from tests.container_engines import BASE, log  # noqa: F401


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """A real environment with nothing in it, not even pip."""
    monkeypatch.setenv("HVD_CI_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "my root é" / "python"
    venv.create(folder, symlinks=True)
    return folder


def verify(capsys, *arguments):
    code = run(["verify", "--json", *map(str, arguments)])
    (verdict,) = json.loads(capsys.readouterr().out)
    return code, verdict


def test_an_environment_without_horovod_fails_and_is_left_as_it_was(environment, capsys):
    # Someone else's files, which only share their names with a cell's.
    (environment.parent / "expected.json").write_text("[1]")
    (environment.parent / "lock.json").write_text("{")
    before = sorted(environment.parent.rglob("*"))
    code, verdict = verify(capsys, "--python", environment)
    (check,) = verdict["checks"]
    assert (code, verdict["ok"], check["ok"], check["cause"]) == (1, False, False, "build-env")
    assert "Horovod is not installed" in check["detail"]
    assert check["remedy"]
    assert sorted(environment.parent.rglob("*")) == before


def test_a_cell_is_held_to_its_own_lock(environment, capsys, tmp_path):
    cell = Cell("a", "3.8", builtin_catalog(), packages={"torch": Package("nightly", nightly=True)})
    lock = {
        "packages": [{"name": "torch", "version": "2.0.0"}],
        "horovod": {"version": "0.28.1"},
        "conda": {
            "python": [{"name": "zlib", "version": "1"}],
            "compiler": [{"name": "gcc", "version": "11"}],
        },
    }
    (environment.parent / "expected.json").write_text(json.dumps(expectation_for(cell)))
    (environment.parent / "lock.json").write_text(json.dumps(lock))
    sbom = tmp_path / "sbom.json"
    _, verdict = verify(capsys, "--python", environment / "bin/python", "--sbom", sbom)
    packages, nightly, _ = verdict["checks"]
    assert "torch 2.0.0 is locked but not installed" in packages["detail"]
    assert (nightly["check"], nightly["ok"]) == ("nightly:torch", False)
    assert [each["name"] for each in json.loads(sbom.read_text())["components"]] == ["zlib"]


def test_a_cell_gets_the_line_of_its_matrix(environment, capsys, tmp_path, monkeypatch):
    def build_all(self, cells):
        yield from (BuildResult(cell, "cached", str(environment / "bin/python")) for cell in cells)

    monkeypatch.setattr(CellBuilder, "build_all", build_all)
    (tmp_path / "matrix.yaml").write_text("baseline:\n  python: 3.9\n  torch: 2.0.0\n")
    _, verdict = verify(capsys, "-f", tmp_path, "--engine", "host")
    assert [check["remedy"].split()[0] for check in verdict["checks"]] == ["matrix.yaml:3:"]


def test_the_text_names_the_cause_and_the_remedy(environment, capsys):
    assert run(["verify", "--python", str(environment)]) == 1
    out = capsys.readouterr().out
    assert "FAILED horovod [build-env]: Horovod is not installed" in out
    assert "Remedy: Install a framework" in out


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--python", "no/such/python"], 2, "is not a program"),
        (["--python", ""], 2, "is empty"),
        (["smoke", "--image", "x"], 2, "cannot go with"),
        (["--python", "true"], 3, "Python 3.7 or later"),
    ],
)
def test_a_wrong_target_gets_a_clear_error(environment, capsys, arguments, code, words):
    assert run(["verify", "--json", *arguments]) == code
    captured = capsys.readouterr()
    assert words in captured.err
    assert captured.out == ""


@pytest.mark.engine
def test_an_image_without_python_is_never_green(capsys, tmp_path, log):  # noqa: F811
    (context := tmp_path / "context").mkdir()
    remove = 'while path=$(command -v python3 || command -v python); do rm "$path"; done'
    (context / "Dockerfile").write_text(f"FROM {BASE}\nUSER 0\nRUN {remove}\n")
    with choose_engine("docker").build_dockerfile(context, {}, log) as image:
        assert run(["verify", "--engine", "docker", "--image", image]) == 3
    captured = capsys.readouterr()
    assert "the probe gave no result" in captured.err and "Python 3.7 or later" in captured.err
    assert captured.out == ""
