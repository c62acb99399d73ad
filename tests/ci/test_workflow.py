"""The workflow's own logic, with a stand-in for hvd-ci. test_workflow_real.py has the real one."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from hvd_ci.ci.handover import write_handover
from hvd_ci.ci.jobs import ExportJob
from hvd_ci.ci.plan import make_plan
from hvd_ci.ci.workflow import FILE_NAME, own_workflow, running_file_name, starter_workflow
from hvd_ci.export.exporter import FORMATS
from tests.ci.actions_runner import WorkflowRun, event
from tests.ci.github_server import INPUTS
from tests.ci.work import RUNNERS, suite, work

WORKFLOWS = Path(__file__).parents[2] / ".github" / "workflows"
# Prints each argument in brackets. Its plan is ready-made, and heeds no --no-push.
STAND_IN = """#!/bin/bash
printf '[%s]' "$@" >&2; echo " digests: $(ls "$HVD_CI_DIGESTS" 2>/dev/null | xargs)" >&2
[ "$4" != --green ] || { echo "not green: red" >&2; [ "$GREEN" ] && xargs -n1 <<< "$GREEN"; exit; }
case $1 in
  export) [ "${@: -1}" != "$FAILING_JOB" ] && mkdir -p "$3" && echo "${@: -1}" | tee -a "$3/all" ;;
  plan) cp -R "$READY_PLAN" "$RUNNER_TEMP/plan" ;;
  build) echo '[]'; cat images/nightly.lock >&2; [ "$JOB" != "$FAILING_JOB" ] ;;
  test) mkdir -p "$3" "$HVD_CI_CACHE/passes"; cp images/nightly.lock "$3"
    echo "passes: $(ls "$HVD_CI_CACHE/passes" | xargs)." >&2
    touch "$HVD_CI_CACHE/passes/$(basename "$(dirname "$(dirname "$PWD")")")-${@: -1}" ;;
  report) ls "$2" >&2 ;;
esac
"""


@pytest.fixture
def run_workflow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hvd-ci").write_text(STAND_IN)
    (tmp_path / "hvd-ci").chmod(0o755)
    lock = tmp_path / "images/nightly.lock"
    lock.parent.mkdir()
    lock.write_text("resolved once\n")
    usual = [work("cpu", fresh_lock=lock), work("gpu", suite(gpus=2))]

    def run(context, items=usual, push=True, failing="", export=None, green="", **options):
        folder = tmp_path / f"run{context['github']['run_id']}"
        plan = make_plan(items, RUNNERS, push=push, export=export)
        write_handover(plan, Path("matrix.yaml"), Path("ready"))
        environment = {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "READY_PLAN": tmp_path / "ready",
            "FAILING_JOB": failing,
            "GREEN": green,
            "HOME": tmp_path,
        }
        options.setdefault("skip", ("Install hvd-ci",))
        return WorkflowRun(
            starter_workflow(), Path.mkdir, folder, environment, context, **options
        ).run()

    return run


def compiled(run):
    return [key for key in run.caches if not key.startswith("passes-")]


def test_the_projects_copy_is_current():
    remedy = f"python -m hvd_ci.ci.workflow > .github/workflows/{FILE_NAME}"
    assert (WORKFLOWS / FILE_NAME).read_text() == own_workflow(), remedy
    differing = set(own_workflow().splitlines()) - set(starter_workflow().splitlines())
    assert differing == {"  HVD_CI_REQUIREMENT: ."}


@pytest.mark.parametrize("linter", [["actionlint"], ["zizmor", "--offline", "--pedantic"]])
def test_linters_pass(linter, tmp_path):
    program = shutil.which(linter[0], path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    if not program:
        pytest.skip(f"{linter[0]} is not installed")
    starter = tmp_path / "starter.yml"
    starter.write_text(starter_workflow())
    command = [program, *linter[1:], starter, *WORKFLOWS.glob("*.yml")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_dispatch_and_the_workflow_agree(monkeypatch):
    # YAML 1.1 reads the key `on` as true.
    assert set(yaml.safe_load(starter_workflow())[True]["workflow_dispatch"]["inputs"]) == INPUTS
    monkeypatch.setenv("GITHUB_WORKFLOW_REF", "a/b/.github/workflows/mine.yml@refs/heads/x/y")
    assert running_file_name() == "mine.yml"


def test_a_failed_build_stops_nothing_and_fails_the_report(run_workflow):
    run = run_workflow(event("schedule"), failing="build-1")
    assert run.results == {
        "plan": "success", "build": "failure", "test": "success", "report": "failure"
    }  # fmt: skip
    assert run.jobs["build-2"].runs_on == ["self-hosted", "cpu"]
    assert run.jobs["test-2"].runs_on == ["self-hosted", "gpu-2"]
    assert "[--][gpu] digests: build-1.json build-2.json plan.json" in run.jobs["test-2"].log
    assert "resolved once" in run.jobs["build-1"].log
    assert (run.artifact("report") / "test-1/nightly.lock").read_text() == "resolved once\n"
    assert "build failure" in run.jobs["report"].summary
    assert (
        len(compiled(run)) == 2 and run.jobs["build-2"].restored and not run.jobs["test-1"].restored
    )


def test_a_fork_stays_on_hosted_runners_whatever_its_plan_says(run_workflow):
    context = event("pull_request", fork=True, variables={"HVD_CI_RUNNER": "ours"})
    run = run_workflow(context, export=ExportJob("wheel"))
    assert "[--no-push]" in run.jobs["plan"].log
    assert run.results["build"] == "skipped"
    assert [job.runs_on for job in run.jobs.values()] == ["ubuntu-latest"] * 4


@pytest.mark.parametrize(
    ("context", "flag"),
    [
        (event("schedule"), "--push"),
        (event("pull_request"), "--push"),
        (event("workflow_dispatch", inputs={"push": True}), "--push"),
        (event("workflow_dispatch", inputs={"push": False}), "--no-push"),
    ],
)
def test_who_may_push_and_an_empty_plan(run_workflow, context, flag):
    run = run_workflow(context, items=[])
    assert f"[{flag}][--compare=main]" in run.jobs["plan"].log
    assert list(run.results.values()) == ["success", "skipped", "skipped", "failure"]
    assert "Nothing was tested" in run.jobs["report"].summary


def test_with_no_push_test_jobs_build_and_keep_the_cache(run_workflow):
    run = run_workflow(event("schedule"), push=False)
    assert list(run.results.values()) == ["success", "skipped", "success", "success"]
    assert "[--allow-not-run][--part][--][gpu] digests: \n" in run.jobs["test-2"].log
    assert run.jobs["test-2"].runs_on == "ubuntu-latest" and len(compiled(run)) == 2


def test_pull_requests_take_passes_and_other_runs_only_leave_them(run_workflow):
    caches = {}

    def gpu_job(name, run_id):
        context = event(name, inputs={"push": True}, run_id=run_id)
        return run_workflow(context, caches=caches).jobs["test-2"].log

    for name, run_id, passes in (
        ("schedule", 1, ""),
        ("pull_request", 2, "run1-gpu"),
        ("pull_request", 3, "run1-gpu run2-gpu"),
        ("workflow_dispatch", 4, ""),
        ("schedule", 5, ""),
        ("pull_request", 6, "run5-gpu"),
    ):
        log = gpu_job(name, run_id)
        assert f"passes: {passes}." in log
        assert ("[--reuse]" in log) == (name == "pull_request")


@pytest.mark.parametrize(
    ("source", "runner"), [("Actions", "ours"), ("Dependabot", "ubuntu-latest")]
)
def test_a_variable_moves_every_job_off_githubs_machines(run_workflow, source, runner):
    context = event("pull_request", variables={"HVD_CI_RUNNER": "ours"})
    context["github"]["secret_source"] = source
    assert [job.runs_on for job in run_workflow(context, push=False).jobs.values()] == [runner] * 4


def exporting(form, **variables):
    return event("workflow_dispatch", inputs={"push": True, "export": form}, variables=variables)


def test_nothing_is_exported_by_default(run_workflow):
    inputs = yaml.safe_load(starter_workflow())[True]["workflow_dispatch"]["inputs"]
    assert inputs["export"]["options"] == [inputs["export"]["default"], *FORMATS]
    run = run_workflow(exporting("none", HVD_CI_EXPORT_IMAGE="example.com/run"))
    assert "--export" not in run.log and "export" not in run.jobs


def test_green_cells_are_exported_by_digest_whatever_else_fails(run_workflow):
    run = run_workflow(
        exporting("wheel"), export=ExportJob("wheel"), green="cpu broken gpu", failing="broken",
        before_job=lambda job: job != "test-1",
    )  # fmt: skip
    job = run.jobs["export"]
    assert "[--export=wheel]" in run.jobs["plan"].log
    assert (run.results["test"], job.failed) == ("failure", True)
    assert job.runs_on == ["self-hosted", "cpu"] and not job.restored
    assert (
        "[--untested][--format=wheel][--][gpu] digests: build-1.json build-2.json plan.json"
        in job.log
    )
    assert (run.artifact("export") / "all").read_text() == "cpu\ngpu\n"
    assert "    not green: red\n    cpu\n    gpu\n" in job.summary
    assert "[clean]" not in job.log


def test_with_no_green_cell_export_is_never_started(run_workflow):
    run = run_workflow(exporting("sif"), export=ExportJob("sif"))
    assert run.results["export"] == "failure" and "[export]" not in run.log
    assert "not green: red" in run.jobs["export"].summary


def test_images_go_to_their_repository_and_into_no_artifact(run_workflow):
    context = exporting("image", HVD_CI_EXPORT_IMAGE="example.com/$(id) x")
    run = run_workflow(context, export=ExportJob("image", "example.com/run"), green="cpu")
    assert "[--export=image][--export-to=example.com/$(id) x]" in run.jobs["plan"].log
    assert "[--format=image][--to=example.com/run][--][cpu]" in run.jobs["export"].log
    assert run.results["export"] == "success" and not run.artifact("export").exists()


def test_with_no_push_the_export_starts_from_the_tests_cache(run_workflow):
    run = run_workflow(exporting("wheel"), push=False, export=ExportJob("wheel"), green="cpu")
    job = run.jobs["export"]
    assert job.restored and job.runs_on == "ubuntu-latest" and "[cpu] digests: \n" in job.log


def test_inputs_stay_text(run_workflow):
    inputs = {"selector": '/* "$(id)";\n--out=`id`', "suites": "a $HOME&", "compare": "x'; id"}
    log = run_workflow(event("workflow_dispatch", inputs=inputs), items=[]).jobs["plan"].log
    assert "[--compare=x'; id]" in log
    assert '[--suite=a][--suite=$HOME&][--][/*]["$(id)";][--out=`id`]' in log


def test_an_unset_requirement_is_explained(run_workflow):
    run = run_workflow(event("schedule"), skip=())
    assert "::error::Set the repository variable HVD_CI_REQUIREMENT" in run.jobs["plan"].log
    assert list(run.results.values()) == ["failure", "skipped", "skipped", "failure"]
    assert "plan failure" in run.jobs["report"].summary


@pytest.mark.parametrize(
    ("user", "secrets", "sent"),
    [
        ("me", {"HVD_CI_REGISTRY_PASSWORD": "secret"}, "secret"),
        ("github-actions", {}, "job-token"),
        ("me", {}, None),
    ],
)
def test_the_jobs_token_goes_to_a_registry_only_if_asked(
    run_workflow, tmp_path, user, secrets, sent
):
    (tmp_path / "docker").write_text('#!/bin/bash\necho "docker $* < $(cat)"\n')
    (tmp_path / "docker").chmod(0o755)
    variables = {"HVD_CI_REGISTRY_USER": user, "HVD_CI_IMAGE": "127.0.0.1:1/team/cells"}
    context = event("schedule", variables=variables, secrets=secrets, token="job-token")
    log = run_workflow(context, items=[]).jobs["plan"].log
    expected = [f"docker login --username {user} --password-stdin 127.0.0.1:1 < {sent}"]
    assert [line for line in log.splitlines() if "login --" in line] == (expected if sent else [])


def test_outputs_stay_far_below_githubs_megabyte(tmp_path):
    items = [work(f"test-{'x' * 100}-{i}") for i in range(10_000)]
    write_handover(make_plan(items, (), push=True), Path("matrix.yaml"), tmp_path)
    assert (tmp_path / "github-output").stat().st_size < 200_000
    expected = json.loads((tmp_path / "plan.json").read_text())["expected"]
    assert sum(len(job["cells"]) for job in expected) == 10_000
