"""The command, on the real builder and host engine, with a format that only takes notes."""

import json

import pytest

from hvd_ci.cli import export_command
from hvd_ci.cli.main import run
from hvd_ci.engines.log import StepFailed
from hvd_ci.export.exporter import Exporter
from hvd_ci.support.errors import Failed, Unavailable
from tests.host_images import host  # noqa: F401
from tests.projects import bare_project, project  # noqa: F401

CELLS = "baseline: {python: 3.8, torch: 2.0.0}\ncells: [{tags: [a]}, {python: 3.9%s}]"
FIRST, SECOND = "test-cpu-gloo-py3_8-torch2_0_0", "test-cpu-gloo-py3_9-torch2_0_0"


class Format(Exporter):
    def __init__(self):
        self.given, self.faults = [], {}

    def export(self, recipe, image, log):
        self.given.append((recipe.cell.name, image))
        if fault := self.faults.get(recipe.cell.name):
            raise fault
        return [f"{recipe.cell.python}.one", f"{recipe.cell.python}.two"]


@pytest.fixture
def export(host, project, monkeypatch, capsys):  # noqa: F811
    def export(*arguments, matrix=CELLS % ""):
        project.recipes(matrix)
        capsys.readouterr()
        file = str(project.root / "matrix.yaml")
        code = run(
            ["export", "-f", file, "--engine=host", "--format=wheel", "--untested", *arguments]
        )
        return code, *capsys.readouterr()

    export.format, export.steps = Format(), host.steps
    export.take_notes = lambda: monkeypatch.setattr(
        export_command, "exporter_for", lambda *_: export.format
    )
    return export


def test_json_has_a_row_for_each_artifact_and_nothing_is_built_twice(export):
    export.take_notes()
    code, out, _ = export("--to=x", "--json")
    assert code == 0
    assert json.loads(out) == [
        {"name": name, "format": "wheel", "artifact": f"{python}.{part}", "untested": True}
        for name, python in ((FIRST, "3.8"), (SECOND, "3.9"))
        for part in ("one", "two")
    ]
    steps = len(export.steps.ran)
    assert export("--to=x", "a")[:2] == (
        0,
        "".join(
            f"exported  {FIRST}  3.8.{part}  (untested: this export ran no suite)\n"
            for part in ("one", "two")
        ),
    )
    assert len(export.steps.ran) == steps


@pytest.mark.parametrize(
    ("fault", "wanted"), [(Failed("broken"), 1), (Unavailable("broken"), 3), (OSError("broken"), 3)]
)
def test_a_cell_that_fails_stops_no_other(export, fault, wanted):
    export.take_notes()
    export.format.faults[FIRST] = fault
    code, out, said = export("--to=x", "--json")
    assert code == wanted and {row["name"] for row in json.loads(out)} == {SECOND}
    assert f"{FIRST}: NOT EXPORTED\n    broken" in said


def test_an_image_that_fails_verification_is_not_exported(export):
    def fail_verification(program, env, root, log):
        if program == "probe":
            raise StepFailed(log.path, log.step, 1)

    export.take_notes()
    export.steps.hook = fail_verification
    assert export("--to=x", "a")[:2] == (1, f"failed    {FIRST}\n")
    assert export.format.given == []


def test_a_cell_may_fail_unless_nothing_is_exported(export):
    export.take_notes()
    export.format.faults[SECOND] = Failed("broken")
    matrix = CELLS % ", allow-failure: true"
    assert export("--to=x", matrix=matrix)[0] == 0
    assert export("--to=x", "python=3.9", matrix=matrix)[0] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--to="], "--to is empty"),
        (["--to={root}/matrix.yaml/wheels"], "matrix.yaml is not a folder"),
        (["--to=https://registry.example.com/wheels"], "is an address"),
        (["--to={root}", "--index-only"], "has no wheels"),
        (["--to={root}", "--index-only", "a"], "with no selector"),
    ],
)
def test_a_bad_destination_is_refused_before_any_build(export, project, arguments, message):  # noqa: F811
    code, _, said = export(*(each.format(root=project.root) for each in arguments))
    assert (code, export.steps.ran) == (2, []) and message in said


def test_a_cell_with_nothing_compiled_has_no_wheel(export, project):  # noqa: F811
    matrix = "baseline: {horovod: none, python: 3.8, torch: 2.0.0}"
    code, _, said = export(f"--to={project.root}/wheels", matrix=matrix)
    assert code == 2 and "matrix.yaml:1: this cell compiles nothing" in said
    assert not (project.root / "wheels").exists() and export.steps.ran == []
