"""`build --dry-run` names what the user changed. Real uv resolves, so packages really follow."""

import pytest

from hvd_ci.build.cell_builder import CellBuilder
from hvd_ci.build.dry_run import preview
from hvd_ci.build.result import BuildOptions
from tests.index_server import PYTHON, index  # noqa: F401
from tests.projects import RecordingEngine

PARTS = [f"part{number}" for number in range(5)]


class Cell:
    def __init__(self, project):
        self.project, self.engine = project, RecordingEngine()

    def _matrix(self, keys):
        return self.project.matrix(f"baseline: {{horovod: none, python: '{PYTHON}', {keys}}}")

    def build(self, keys):
        matrix = self._matrix(keys)
        (result,) = CellBuilder(matrix, self.engine, BuildOptions()).build_all(matrix.cells)
        assert result.status == "built", result.error

    def why(self, keys):
        matrix = self._matrix(keys)
        (answer,) = preview(matrix, matrix.cells, self.engine, locked=False)
        return answer.why, len(answer.followed)


@pytest.fixture
def cell(bare_project, index):  # noqa: F811
    for version, date in (("1", "2020-01-01"), ("2", "2021-01-01"), ("3", "2022-01-01")):
        for name in PARTS:
            index.add(name, version, date)
        for name in ("big", "torch"):
            index.add(name, f"{version}.0.0", date, [f"{part}=={version}" for part in PARTS])
    index.add("small", "1")
    return Cell(bare_project)


def test_an_axis_and_a_date(cell):
    cell.build("torch: 2.0.0")
    assert cell.why("torch: 3.0.0") == (["torch 2.0.0 -> 3.0.0"], 5)

    cell.build("pip: [big], as-of: 2020-06-01")
    assert cell.why("pip: [big], as-of: none") == (["as-of 2020-06-01 -> none"], 6)


def test_a_line_of_a_requirement_file_since_the_last_build(cell):
    for version in (1, 2):
        cell.project.write("req.txt", f"big=={version}\nsmall\n")
        cell.build("pip: [-r req.txt]")
    cell.project.write("req.txt", "# A comment.\n\nbig==3\n")

    assert cell.why("pip: [-r req.txt]") == (
        ["req.txt:3: big==2 -> big==3", "req.txt: removed small"],
        5,
    )


def test_keys_of_the_matrix_and_the_projects_dependencies(cell, index):  # noqa: F811
    index.add("setuptools", "70")
    pyproject = '[project]\nname = "it"\nversion = "1"\ndependencies = ["big=={}"]'
    cell.project.write("pyproject.toml", pyproject.format(1))
    cell.build("pip: [.], env: {A: one}")
    cell.project.write("pyproject.toml", pyproject.format(2))

    assert cell.why("pip: [., small], env: {A: two}") == (
        ["env: A changed", "pip: added small", "the project's dependencies: big==1 -> big==2"],
        5,
    )


def test_a_new_lock_alone(cell, index):  # noqa: F811
    cell.build("pip: [big], as-of: none")
    for name in (*PARTS, "big"):
        index.add(name, "4", requires=PARTS if name == "big" else ())
    for lock in cell.project.images.rglob("lock.*.json"):
        lock.unlink()

    assert cell.why("pip: [big], as-of: none") == (["the lock changed"], 6)


def test_source_files(project):
    engine, checkout = RecordingEngine(), project.checkout()
    matrix = project.matrix("baseline: {python: 3.8, torch: 2.0.0, horovod: {path: horovod-src}}")
    list(CellBuilder(matrix, engine, BuildOptions()).build_all(matrix.cells))
    (checkout / "horovod/torch/optimizer.py").write_text("# second\n")

    (answer,) = preview(matrix, matrix.cells, engine, locked=False)
    assert (answer.why, answer.compiles) == (["horovod-src/horovod/torch/optimizer.py changed"], {})
