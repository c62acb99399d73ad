"""Write a CI plan as a Buildkite pipeline."""

import os
import shlex
from pathlib import Path
from typing import Any

import yaml

from hvd_ci.ci.handover import export_arguments, job_arguments
from hvd_ci.ci.jobs import CiJob, CiPlan, ExportJob
from hvd_ci.matrix.model import Runner
from hvd_ci.support.errors import BadInput

# Outside the checkout, which may be the Horovod source that an image's key covers.
_MAKE_WORK_FOLDER = 'work="$(mktemp -d)"'
_FETCH_PLAN = (
    'buildkite-agent artifact download "plan/*" "$work"',
    '[ ! -d "$work/plan/locks" ] || cp -R "$work/plan/locks/." .',
)
_FETCH_RESULTS = (
    'mkdir "$work/results"',
    # With no results at all this fails, and the silent jobs are then named.
    'buildkite-agent artifact download "results/*" "$work" || true',
)
_USE_DIGESTS = 'export HVD_CI_DIGESTS="$work/plan/digests"'


def pipeline(plan: CiPlan, matrix_file: Path) -> dict[str, Any]:
    built_by = {name: job_id for job_id, job in plan.builds.items() for name in job.cell_names}
    steps = []
    for job_id, job in plan.builds.items():
        arguments = shlex.join(job_arguments(job, matrix_file))
        run = f'hvd-ci build --json {arguments} > "$work/plan/digests/{job_id}.json"'
        steps.append(_step(job_id, job, [run], f"plan/digests/{job_id}.json"))
    for job_id, job in plan.tests.items():
        arguments = shlex.join(job_arguments(job, matrix_file))
        commands = [
            *([_USE_DIGESTS] if plan.push else []),
            '[ ! -d "$work/plan/timings" ] || set -- --timings "$work/plan/timings"',
            f'hvd-ci test --results "$work/results/{job_id}" "$@" {arguments}',
        ]
        step = _step(job_id, job, commands, "results/**/*")
        builds = [built_by[name] for name in job.cell_names if name in built_by]
        steps.append(step | _depends_on(list(dict.fromkeys(builds))))
    every_job = [*plan.builds, *plan.tests]
    steps.append(_report_step(plan) | _depends_on(every_job))
    if plan.export:
        steps.append(_export_step(plan, plan.export, matrix_file) | _depends_on(every_job))
    return {"steps": _escape_dollars(steps)}


def as_yaml(document: dict[str, Any]) -> str:
    return yaml.safe_dump(document, sort_keys=False, width=1000)


def _depends_on(keys: list[str]) -> dict[str, Any]:
    return {"depends_on": keys, "allow_dependency_failure": True} if keys else {}


def _agents(runner: Runner) -> dict[str, Any]:
    return {"agents": {"queue": runner.queue}} if runner.queue else {}


def _engine_env() -> dict[str, str]:
    """Name a container engine, since jobs pass images on and suites may need several hosts."""
    return {"HVD_CI_ENGINE": "podman" if os.environ.get("HVD_CI_ENGINE") == "podman" else "docker"}


def _with_plan(commands: list[str], artifacts: str) -> list[str]:
    """Download the plan before `commands`, and upload `artifacts` however they end."""
    upload = f'(cd "$work" && buildkite-agent artifact upload "{artifacts}"); rm -rf "$work"'
    return [_MAKE_WORK_FOLDER, f"trap '{upload}' EXIT", *_FETCH_PLAN, *commands]


def _step(job_id: str, job: CiJob, commands: list[str], artifacts: str) -> dict[str, Any]:
    return {
        "key": job_id,
        "label": f"{job.command} {job.name}",
        **_agents(job.runner),
        "env": _engine_env(),
        "soft_fail": job.allow_failure,
        "commands": _with_plan(commands, artifacts),
    }


def _report_step(plan: CiPlan) -> dict[str, Any]:
    commands = [
        *_FETCH_RESULTS,
        '[ ! -d "$work/plan/base" ] || set -- --base "$work/plan/base"',
        "verdict=0",
        'hvd-ci report "$work/results" --expect "$work/plan/plan.json" "$@" '
        '--results "$work/report" || verdict=$?',
        'buildkite-agent annotate --context hvd-ci < "$work/report/report.md"',
        'exit "$verdict"',
    ]
    nothing = ["echo 'Nothing was tested: no suite applies to the selected cells.'", "exit 1"]
    return {
        "key": "report",
        "label": "report",
        **_agents(plan.cpu_runner),
        "commands": _with_plan(commands, "report/*") if plan.tests else nothing,
    }


def _export_step(plan: CiPlan, export: ExportJob, matrix_file: Path) -> dict[str, Any]:
    arguments = export_arguments(export, matrix_file)
    commands = [
        *_FETCH_RESULTS,
        *([_USE_DIGESTS] if plan.push else []),
        f'hvd-ci plan --locked {shlex.quote(arguments[0])} --green "$work/results" '
        '--expect "$work/plan/plan.json" > "$work/green"',
        'mapfile -t cells < "$work/green"',
        f'hvd-ci export --to "$work/export" {shlex.join(arguments)} -- "${{cells[@]:?}}"',
    ]
    return {
        "key": "export",
        "label": f"export {export.format}",
        **_agents(plan.cpu_runner),
        "env": _engine_env(),
        "commands": _with_plan(commands, "export/**/*"),
    }


def _escape_dollars(value: Any) -> Any:
    """Double each `$`, since `pipeline upload` expands `$NAME` in every string."""
    if isinstance(value, dict):
        return {key: _escape_dollars(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escape_dollars(item) for item in value]
    if not isinstance(value, str):
        return value
    if "\\$" in value:
        raise BadInput(f"Buildkite would change the `\\$` in {value!r}", "Rename it.")
    return value.replace("$", "$$")
