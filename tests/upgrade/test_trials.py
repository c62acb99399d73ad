"""How `bisect --suite` judges one cell, with suites that really run."""

from collections import defaultdict
from types import SimpleNamespace

import pytest

from hvd_ci.support.errors import Unavailable
from hvd_ci.upgrade import trials
from tests.runner.conftest import gpus, program, project  # noqa: F401


@pytest.fixture
def verdict(project, monkeypatch):  # noqa: F811
    recipes = defaultdict(lambda: SimpleNamespace(key="key"))
    monkeypatch.setattr(trials, "prepare", lambda *_, **__: recipes)

    def verdict(cell=None, **suite):
        matrix = project.matrix({"name": "it", **suite}, cells=[cell or {}])
        return trials.Judge(matrix, project.engine, ("it",), None)(matrix.cells[0]).verdict

    return verdict


@pytest.mark.parametrize("allowed", [False, True])
@pytest.mark.parametrize(
    ("body", "wanted"), [("pass", "good"), ("assert False", "bad"), ("pytest.skip()", "bad")]
)
def test_it_agrees_with_test(verdict, project, body, wanted, allowed):  # noqa: F811
    project.write("test_it.py", f"import pytest\ndef test_a(): {body}")
    assert verdict({"allow-failure": allowed}, pytest=["test_it.py"]) == wanted


def test_too_little_coverage_is_bad(verdict, project):  # noqa: F811
    project.write("half.py", "def never():\n    return 1\n")
    project.write("test_it.py", "def test_a(): import half")
    args = "-p pytest_cov.plugin --cov=half --cov-fail-under=%d"
    found = [verdict(pytest=["test_it.py"], args=args % limit) for limit in (40, 90)]
    assert found == ["good", "bad"]


def test_no_edit_leaves_a_verdict_stale(verdict, project):  # noqa: F811
    project.write("test_it.py", "def test_a(): assert open('answer.txt').read() == 'yes'")
    for answer, wanted in (("yes", "good"), ("no", "bad"), ("yes", "good")):
        project.write("answer.txt", answer)
        assert verdict(pytest=["test_it.py"]) == wanted


def test_a_machine_that_cannot_run_the_suite_gives_no_verdict(verdict, gpus):  # noqa: F811
    gpus(0)
    with pytest.raises(Unavailable, match="needs 1 GPU"):
        verdict(run="true", gpus=1)
