import pytest

from hvd_ci.build.cell_builder import CellBuilder
from hvd_ci.build.result import BuildOptions
from hvd_ci.lock.locker import Locker
from hvd_ci.support.errors import Failed, Unavailable
from tests.projects import RecordingEngine, fail_step

MATRIX = """\
packages: {timm: {}, einops: {}}
baseline:
  python: 3.8
  torch: 2.0.0
  timm: 0.9.12
  einops: 0.7.0
  pip: [torch-scatter==2.1.2]
  base: vendor/image:1
"""
UNBUILT = (
    "Failed to build `torch-scatter==2.1.2`\n"
    + "  copying a file\n" * 2000
    + "ModuleNotFoundError: No module named 'torch'\n"
)


def failed(project, step="", output=""):
    engine, matrix = RecordingEngine(), project.matrix(MATRIX)
    engine.hook = lambda phase, recipe, log: fail_step(recipe, log, step, output)
    return CellBuilder(matrix, engine, BuildOptions()).build(matrix.cells[0]).error


@pytest.mark.parametrize(
    ("step", "output", "line", "words"),
    [
        ("compile-torch", "fatal error: THC/THC.h: No such file", 4, "give `torch` another"),
        ("compile-torch", "it broke", 4, "not known"),
        ("verify", "it broke", 3, "read the log"),
        ("install-dependencies", UNBUILT, 7, "{torch-scatter: {compile: {after: [torch]}}}"),
        ("install-torch", "pull access denied", 8, "Correct `base`"),
    ],
    ids=["known", "compile", "unknown", "source-only", "base"],
)
def test_a_failed_step_names_the_line_to_change(project, step, output, line, words):
    remedy = failed(project, step, output).remedy
    assert remedy.startswith(f"matrix.yaml:{line}: ")
    assert words in remedy


def test_a_full_disk_blames_no_line(project):
    assert "matrix.yaml" not in failed(project, "verify", "No space left on device").remedy


def test_every_failing_package_check_is_named_once(project):
    checks = [
        "FAILED load:torch [undefined-symbol]: undefined symbol f",
        "FAILED allreduce:torch:gloo [undefined-symbol]: not run, because load:torch failed",
        "FAILED package:timm [package-check]: import timm failed",
        "FAILED package:einops [package-check]: its check failed",
    ]
    # As BuildKit prints them: while the step runs, and again when it has failed.
    output = "".join(f"{lead} {check}\n" for lead in ("#9 1.20", "1.20") for check in checks)
    error = failed(project, "verify", output)
    assert error.message.splitlines()[1:] == [checks[0], *checks[2:]]
    places = [remedy.split(": ")[0] for remedy in error.remedy.splitlines()]
    assert places == ["matrix.yaml:4", "matrix.yaml:5", "matrix.yaml:6"]


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        (Failed("it fails [setup-py]\nx", "pip install"), "matrix.yaml:3: This release's"),
        (Failed("a conflict", "Change it."), "matrix.yaml:3: Change it."),
        (Failed("a conflict", "Change matrix.yaml:5."), "Change matrix.yaml:5."),
        (Unavailable("no index", "Check the network."), "Check the network."),
    ],
)
def test_a_cell_that_does_not_lock_names_a_line_too(project, monkeypatch, error, remedy):
    def resolve(*_, **__):
        raise error

    monkeypatch.setattr(Locker, "resolve", resolve)
    assert failed(project).remedy.startswith(remedy)
