"""Which jobs run, and where: the workflow under act, with a ready plan and one step a job."""

import json
from pathlib import Path

import pytest
import yaml

from hvd_ci.ci.handover import write_handover
from hvd_ci.ci.jobs import ExportJob
from hvd_ci.ci.plan import make_plan
from hvd_ci.ci.workflow import FILE_NAME, starter_workflow
from tests.ci.act import Act, pull_request
from tests.ci.work import RUNNERS, suite, work

CELLS = (work("cpu"), work("gpu", suite(gpus=2)))
CPU, GPU, HOSTED = ["self-hosted", "cpu"], ["self-hosted", "gpu-2"], "ubuntu-latest"


@pytest.fixture
def places(tmp_path, github):
    """Run the workflow, and return the runner of each job that ran."""

    def run(event, payload=None, cells=CELLS, push=True, export=None, failing="", **variables):
        plan = make_plan(cells, RUNNERS, push=push, export=export)
        write_handover(plan, Path("matrix.yaml"), tmp_path)
        workflow = yaml.safe_load(starter_workflow())
        workflow["on"] = workflow.pop(True)
        for name, job in workflow["jobs"].items():
            runner = job["runs-on"].replace("${{", "${{ toJSON(").replace("}}", ") }}")
            env = {"JOB": f"${{{{ matrix.id || '{name}' }}}}", "RUNNER": runner}
            # On a busy machine, act can drop what a step prints just before it fails.
            script = f'echo "$JOB" $RUNNER >> {tmp_path}/ran; [ "$JOB" != "{failing}" ]'
            script += f'; cat {tmp_path}/github-output >> "$GITHUB_OUTPUT"'
            job["steps"] = [{"id": "plan", "env": env, "run": script}]
        (folder := tmp_path / "clone/.github/workflows").mkdir(parents=True)
        (folder / FILE_NAME).write_text(json.dumps(workflow))
        act = Act(tmp_path / "runner", github.url)
        done = act.run(
            tmp_path / "clone", event, payload, variables, labels=("self-hosted", "ours")
        )
        assert done.passed != bool(failing), done.output
        found = (line.split(maxsplit=1) for line in (tmp_path / "ran").read_text().splitlines())
        return {job: json.loads(runner) for job, runner in found}

    return run


@pytest.mark.parametrize("event", ["push", "schedule", "pull_request"])
def test_a_failed_build_stops_no_other_job(places, event):
    assert places(event, pull_request() if event == "pull_request" else {}, failing="build-1") == {
        "plan": HOSTED, "build-1": CPU, "build-2": CPU, "test-1": CPU, "test-2": GPU,
        "report": HOSTED,
    }  # fmt: skip


@pytest.mark.parametrize("source", ["stranger/project", None])
def test_a_fork_stays_on_hosted_runners_whatever_its_plan_says(places, source):
    ran = places(
        "pull_request", pull_request(source), export=ExportJob("wheel"), HVD_CI_RUNNER="ours"
    )
    assert ran == dict.fromkeys(("plan", "test-1", "test-2", "report"), HOSTED)


def test_a_variable_moves_every_job_off_githubs_machines(places):
    ran = places("pull_request", pull_request(), push=False, HVD_CI_RUNNER="ours")
    assert ran == dict.fromkeys(("plan", "test-1", "test-2", "report"), "ours")


@pytest.mark.parametrize("failing", ["", "plan"])
def test_the_report_runs_with_an_empty_plan_or_none(places, failing):
    assert places("push", cells=(), failing=failing) == {"plan": HOSTED, "report": HOSTED}


@pytest.mark.parametrize("export", [ExportJob("wheel"), None])
def test_a_red_cell_holds_back_no_export_that_was_asked_for(places, export):
    ran = places("workflow_dispatch", export=export, failing="test-1")
    assert ran.get("export") == (export and CPU)
