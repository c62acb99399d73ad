"""A checkout is never patched unasked, and is told which patches its release would get."""

import pytest

from hvd_ci.build.cell_builder import CellBuilder
from hvd_ci.build.result import BuildOptions
from hvd_ci.engines.log import StepFailed
from tests.projects import RecordingEngine

MATRIX = "baseline: {horovod: {path: horovod-src}, python: 3.9, torch: %s}\ncells: {%s}"


def with_standard(project, standard):
    project.checkout()
    for name in ("CMakeLists.txt", "horovod/torch/CMakeLists.txt"):
        project.write(f"horovod-src/{name}", f"set(CMAKE_CXX_STANDARD {standard})\n")


def build(project, torch="2.1.2", more="", engine=None):
    matrix = project.matrix(MATRIX % (torch, more))
    return CellBuilder(matrix, engine or RecordingEngine(), BuildOptions()).build(matrix.cells[0])


def test_a_build_names_the_patch_and_goes_on(project, capsys):
    with_standard(project, 14)
    assert build(project).status == "built"
    said = capsys.readouterr().err
    assert "Add `patches: [cxx17]`" in said
    assert "torch needs C++17 from 2.1" in said


def test_a_failure_has_the_patch_as_its_first_remedy(project):
    with_standard(project, 14)
    engine = RecordingEngine()

    def fail(phase, recipe, log):
        log.path.parent.mkdir(parents=True, exist_ok=True)
        log.path.write_text("error: it does not compile\n")
        raise StepFailed(log.path, None, 1)

    engine.hook = fail
    assert "Add `patches: [cxx17]`" in build(project, engine=engine).error.remedy.splitlines()[0]


@pytest.mark.parametrize(
    ("standard", "torch", "more"),
    [
        (17, "2.1.2", ""),
        (14, "2.0.0", ""),
        (14, "2.1.2", "patches: [cxx17]"),
        (14, "2.1.2", "ignore-rules: [cxx17]"),
    ],
)
def test_nothing_is_said_if_nothing_is_lacking(project, capsys, standard, torch, more):
    with_standard(project, standard)
    assert build(project, torch, more).status == "built"
    assert "lacks" not in capsys.readouterr().err


def test_a_release_gets_the_gloo_patch_and_a_checkout_is_told_of_it(project, capsys):
    cells = "[{horovod: 0.22.1}, {horovod: 0.23.0}, {}, {controller: openmpi}]"
    matrix = project.matrix(f"baseline: {{python: 3.8, torch: 1.8.1}}\ncells: {cells}")
    assert ["gloo-interface" in c.all_patches for c in matrix.cells] == [False, True, True, False]
    with_standard(project, 17)
    project.write("horovod-src/horovod/common/gloo/gloo_context.cc", "attr device_attr;\n")
    assert not build(project).cell.all_patches
    assert "Add `patches: [gloo-interface]`" in capsys.readouterr().err
