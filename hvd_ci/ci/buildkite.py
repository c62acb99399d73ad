"""A plan as a Buildkite pipeline."""

import shlex
from pathlib import Path
from typing import Any

import yaml

from hvd_ci.ci.handover import job_arguments
from hvd_ci.ci.jobs import Job, Plan
from hvd_ci.matrix.model import Runner
from hvd_ci.support.errors import BadInput

# Outside the checkout, which may be the Horovod source that an image's key covers.
_FETCH_PLAN = (
    'work="$(mktemp -d)"',
    'buildkite-agent artifact download "plan/*" "$work"',
    '[ ! -d "$work/plan/locks" ] || cp -R "$work/plan/locks/." .',
)


def pipeline(plan: Plan, matrix_file: Path) -> dict[str, Any]:
    built_by = {cell.name: job_id for job_id, job in plan.builds.items() for cell in job.cells}
    steps = []
    for job_id, job in plan.builds.items():
        arguments = shlex.join(job_arguments(job, matrix_file))
        run = f'hvd-ci build --json {arguments} > "$work/plan/digests/{job_id}.json"'
        steps.append(_step(job_id, job, [run], f"plan/digests/{job_id}.json"))
    for job_id, job in plan.tests.items():
        arguments = shlex.join(job_arguments(job, matrix_file))
        commands = [
            *(['export HVD_CI_DIGESTS="$work/plan/digests"'] if plan.push else []),
            '[ ! -d "$work/plan/timings" ] || set -- --timings "$work/plan/timings"',
            f'hvd-ci test --results "$work/results/{job_id}" "$@" {arguments}',
        ]
        step = _step(job_id, job, commands, "results/**/*")
        needs = {built_by[cell.name]: None for cell in job.cells if cell.name in built_by}
        steps.append(step | _after(list(needs)))
    steps.append(_report_step(plan) | _after([*plan.builds, *plan.tests]))
    return {"steps": _escaped(steps)}


def as_yaml(document: dict[str, Any]) -> str:
    return yaml.safe_dump(document, sort_keys=False, width=1000)


def _after(keys: list[str]) -> dict[str, Any]:
    return {"depends_on": keys, "allow_dependency_failure": True} if keys else {}


def _agents(runner: Runner) -> dict[str, Any]:
    return {"agents": {"queue": runner.queue}} if runner.queue else {}


def _commands(commands: list[str], artifacts: str) -> list[str]:
    """`commands`, with the plan at hand; `artifacts` are uploaded however they end."""
    upload = f'(cd "$work" && buildkite-agent artifact upload "{artifacts}"); rm -rf "$work"'
    return [_FETCH_PLAN[0], f"trap '{upload}' EXIT", *_FETCH_PLAN[1:], *commands]


def _step(job_id: str, job: Job, commands: list[str], artifacts: str) -> dict[str, Any]:
    return {
        "key": job_id,
        "label": f"{job.command} {job.name}",
        **_agents(job.runner),
        "env": {"HVD_CI_ENGINE": "docker"},
        "soft_fail": job.allow_failure,
        "commands": _commands(commands, artifacts),
    }


def _report_step(plan: Plan) -> dict[str, Any]:
    commands = [
        'mkdir "$work/results"',
        # With no results at all this fails, and the report then names the silent jobs.
        'buildkite-agent artifact download "results/*" "$work" || true',
        '[ ! -d "$work/plan/base" ] || set -- --base "$work/plan/base"',
        "verdict=0",
        'hvd-ci report "$work/results" --expect "$work/plan/plan.json" "$@" '
        '--results "$work/report" || verdict=$?',
        'buildkite-agent annotate --context hvd-ci < "$work/report/report.md"',
        'exit "$verdict"',
    ]
    nothing = ["echo 'Nothing was tested: no suite applies to the selected cells.'"]
    return {
        "key": "report",
        "label": "report",
        **_agents(plan.cpu_runner),
        "commands": _commands(commands, "report/*") if plan.tests else nothing,
    }


def _escaped(value: Any) -> Any:
    """`pipeline upload` expands `$NAME` in every string, and reads `$$` as `$`."""
    if isinstance(value, dict):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    if not isinstance(value, str):
        return value
    if "\\$" in value:
        raise BadInput(f"Buildkite would change the `\\$` in {value!r}", "Rename it.")
    return value.replace("$", "$$")
