"""The schema, and every matrix that the project shows to its users."""

import json
import re
from pathlib import Path
from textwrap import dedent

import jsonschema
import pytest
import yaml

from hvd_ci.matrix.expand.rules import refuse
from hvd_ci.matrix.json_schema import json_schema
from hvd_ci.matrix.load import load_matrix
from hvd_ci.matrix.select import select, suites_for

PROJECT = Path(__file__).resolve().parents[2]
FILES = ["matrix.yaml", "hvd_ci/cli/starter_files/matrix.yaml"]
FILES += [str(path.relative_to(PROJECT)) for path in PROJECT.glob("examples/*/matrix.yaml")]
SHOWN = {
    f"{page.relative_to(PROJECT)}-{number}": dedent(block)
    for page in [PROJECT / "README.md", *sorted(PROJECT.glob("docs/**/*.md"))]
    for number, block in enumerate(re.findall(r"(?s)```ya?ml\n(.*?)```", page.read_text("utf-8")))
    if re.search(r"(?m)^ *baseline:", block)
}


def test_the_schema_is_current():
    published = json.loads((PROJECT / "matrix.schema.json").read_text())
    assert published == json_schema(), "python -m hvd_ci.matrix.json_schema > matrix.schema.json"


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "{baseline: {}, suites: [{when: {timm: any}}]}",
        "{baseline: {}, cells: [{timm: 1}]}",
        "{packages: {timm: {chek: x}}, baseline: {}}",
        "baseline: {torhc: 2}",
        "baseline: {device: tpu}",
        "{baseline: {}, rules: [{}]}",
    ],
)
def test_the_schema_catches_mistakes(text):
    assert not jsonschema.Draft202012Validator(json_schema()).is_valid(yaml.safe_load(text))


def conforms(text):
    # An editor reads a date as text.
    document = json.loads(json.dumps(yaml.safe_load(text), default=str))
    jsonschema.Draft202012Validator(json_schema()).validate(document)


@pytest.mark.parametrize("block", SHOWN)
def test_a_matrix_in_the_docs_loads(load, block):
    # Some examples install the project itself.
    project = '[project]\nname = "demo"\noptional-dependencies = {test = []}\n'
    (load.path.parent / "pyproject.toml").write_text(project)
    assert not load(SHOWN[block]).warnings
    conforms(SHOWN[block])


@pytest.mark.parametrize("file", sorted(FILES))
def test_a_matrix_in_the_project_loads_and_is_not_refused(file, tmp_path):
    # An example for someone else's checkout names that checkout's files.
    text = (PROJECT / file).read_text("utf-8")
    for name in ("matrix.yaml", *re.findall(r"-r ([\w/.]+)", text)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text if name == "matrix.yaml" else "")
    for patch in (PROJECT / file).parent.glob("*.patch"):
        (tmp_path / patch.name).write_bytes(patch.read_bytes())
    matrix = load_matrix(tmp_path)

    assert not matrix.warnings
    refuse(matrix, matrix.cells)
    conforms(matrix.path.read_text("utf-8"))


def test_the_checkout_example_gives_each_cell_the_suites_that_it_can_run():
    matrix = load_matrix(PROJECT / "examples/horovod-checkout")

    def suites(selector):
        (cell,) = select(matrix, [selector])
        return {suite.name for suite in suites_for(matrix, cell)}

    kinds = {"parallel-mxnet", "single", "static-run", "spark", "ray", "elastic-spark-torch"}
    assert kinds <= suites("baseline")
    assert kinds & suites("controller=mpich") == kinds - {"spark", "elastic-spark-torch"}
    assert kinds & suites("smoke") == {"static-run"}
    assert suites("build-only") == {"builtin"}
    assert not any(cell.all_patches for cell in matrix.cells)
