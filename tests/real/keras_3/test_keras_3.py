"""The keras-3 patch on two ranks, from the first Keras 3 to the newest: `nox -s failures`."""

import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

# tf-keras requires the distribution `tensorflow`, where a CPU cell would take `tensorflow-cpu`.
FIRST = "python: '3.11', tensorflow: tensorflow==2.16.2, keras: 3.0.5, pip: [tf-keras==2.16.0]"
NEWEST = "python: '3.12', tensorflow: 2.22.1"
EACH_END = pytest.mark.parametrize("cell", [FIRST, NEWEST], ids=["first", "newest"])

FIT = "test_keras_fit[cpu]"
RATES = "test_keras_learning_rate_callbacks[cpu]"
METRICS = "test_keras_metric_average[cpu]"
TAPE = "test_distributed_gradient_tape_with_keras_variables[cpu]"

# A suite's setup edits the cell for one launch, so this needs no second build.
WITHOUT_REDUCTION = """
    import importlib.metadata

    path = importlib.metadata.distribution("horovod").locate_file("horovod/_keras/keras3.py")
    before, after = path.read_text().split("self.reduce(grads, variables)")
    path.write_text(before + "grads" + after)
"""


def run(project, cell, suite, expect=0):
    """The report, and the names of the tests by outcome."""
    project.write("matrix.yaml", f"baseline: {{horovod: 0.28.1, {cell}}}\nsuites: [{{{suite}}}]")
    report = project.hvd_ci("test", expect=expect)
    (result,) = report["cells"]
    return report, {
        outcome: {name for names in by_class.values() for name in names}
        for outcome, by_class in result["outcomes"].items()
    }


@EACH_END
def test_the_built_in_tests_pass(project, cell):
    _, outcomes = run(project, cell, "builtin: tensorflow")
    assert outcomes["passed"] >= {FIT, RATES, METRICS, TAPE}


@EACH_END
def test_they_fail_without_the_reduction(project, cell):
    project.write("edit.py", WITHOUT_REDUCTION)
    report, outcomes = run(project, cell, "builtin: tensorflow, setup: python edit.py", expect=1)
    assert outcomes["failed"] == {FIT, RATES}
    assert "the ranks' weights differ" in str(report)


def test_they_pass_with_tf_keras(project):
    is_in_use = (
        "python -c 'import tensorflow as tf; assert \"tf_keras\" in tf.keras.Model.__module__'"
    )
    project.write("check.sh", is_in_use)
    suite = "builtin: tensorflow, env: {TF_USE_LEGACY_KERAS: 1}, setup: bash check.sh"
    _, outcomes = run(project, FIRST, suite)
    assert outcomes["passed"] >= {FIT, RATES, METRICS, TAPE}


@EACH_END
def test_the_longer_cases_pass(project, cell):
    shutil.copy(Path(__file__).with_name("cases.py"), project.root / "test_cases.py")
    _, outcomes = run(project, cell, "name: cases, pytest: test_cases.py, ranks: 2, timeout: 30m")
    assert outcomes.keys() == {"passed"}
