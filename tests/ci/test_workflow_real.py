"""The workflow's `run:` steps from plan to report, with hvd-ci, Docker and a registry all real."""

import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from hvd_ci.ci.workflow import starter_workflow
from hvd_ci.support.files import cache_folder
from tests.ci.actions_runner import WorkflowRun, event
from tests.ci.github_server import TOKEN, zipped
from tests.registry_server import PASSWORD, USER

pytestmark = [pytest.mark.real, pytest.mark.engine]
PROJECT = Path(__file__).parents[2]


def checkout(workspace):
    shutil.copytree(PROJECT / "images", workspace / "images")
    shutil.copy(PROJECT / "matrix.yaml", workspace)


@pytest.fixture
def remove_images(private_registry):
    from hvd_ci.engines.docker.engine import DockerEngine

    images = DockerEngine().client.images

    def remove():
        for image in images.list(f"{private_registry.host}/cells"):
            for tag in image.tags:
                if tag.startswith(f"{private_registry.host}/"):
                    images.remove(tag, force=True)

    yield remove
    remove()


def test_the_smoke_cell_from_plan_to_report(private_registry, github, remove_images, tmp_path):
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        # The install step finds the hvd-ci under test, and asks no index.
        "PYTHONPATH": sysconfig.get_path("purelib"),
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
        "HVD_CI_CACHE": cache_folder(),
    }
    variables = {
        "HVD_CI_REQUIREMENT": "hvd-ci",
        "HVD_CI_IMAGE": f"{private_registry.host}/cells",
        "HVD_CI_REGISTRY_USER": USER,
    }

    def run_workflow(number, lost=None, compare=""):
        def before_job(job):
            remove_images()
            return job != lost

        inputs = {"selector": "smoke", "push": True, "compare": compare}
        context = event(
            "workflow_dispatch", inputs=inputs, variables=variables,
            secrets={"HVD_CI_REGISTRY_PASSWORD": PASSWORD}, token=TOKEN, run_id=number,
        )  # fmt: skip
        folder = tmp_path / f"run-{number}"
        skip = ("Install hvd-ci",) if lost else ()
        return WorkflowRun(
            starter_workflow(), checkout, folder, environment, context, skip, before_job
        ).run()

    first = run_workflow(1)
    assert list(first.results.values()) == ["success"] * 4, first.log
    (built,) = json.loads((first.artifact("digests-build-1") / "build-1.json").read_text())
    assert built["digest"].startswith(f"{private_registry.host}/cells@sha256:")
    results = first.artifact("report")
    (cell,) = (json.loads(path.read_text()) for path in results.rglob("cell.json"))
    assert (cell["status"], cell["compiled"]) == ("cached", [])
    counts = json.loads((results / "report.json").read_text())["tests"]
    assert counts["passed"] > 0 and counts["failed"] == counts["errors"] == 0
    assert "torch" in first.jobs["report"].summary
    assert PASSWORD not in first.log and TOKEN not in first.log

    # The next run builds nothing, compares with this one, and loses its test runner.
    files = filter(Path.is_file, results.rglob("*"))
    archive = zipped({str(path.relative_to(results)): path.read_bytes() for path in files})
    # A filtered run is a base only by its id.
    second = run_workflow(2, lost="test-1", compare=str(github.add_run(archive=archive)))
    assert list(second.results.values()) == ["success", "skipped", "failure", "failure"], second.log
    plan = json.loads((second.artifact("plan") / "plan.json").read_text())
    assert plan["in_registry"] == {built["name"]: built["digest"]}
    assert "left no results" in second.jobs["report"].summary
    assert (second.artifact("base") / "report.json").read_text() == (
        results / "report.json"
    ).read_text()
