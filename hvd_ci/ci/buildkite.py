"""A plan as a Buildkite pipeline."""

import os
import shlex
from pathlib import Path
from typing import Any

import yaml

from hvd_ci.ci.handover import export_arguments, job_arguments
from hvd_ci.ci.jobs import Export, Job, Plan
from hvd_ci.matrix.model import Runner
from hvd_ci.support.errors import BadInput

# Outside the checkout, which may be the Horovod source that an image's key covers.
_FETCH_PLAN = (
    'work="$(mktemp -d)"',
    'buildkite-agent artifact download "plan/*" "$work"',
    '[ ! -d "$work/plan/locks" ] || cp -R "$work/plan/locks/." .',
)
_FETCH_RESULTS = (
    'mkdir "$work/results"',
    # With no results at all this fails, and the silent jobs are then named.
    'buildkite-agent artifact download "results/*" "$work" || true',
)
_USE_DIGESTS = 'export HVD_CI_DIGESTS="$work/plan/digests"'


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
            *([_USE_DIGESTS] if plan.push else []),
            '[ ! -d "$work/plan/timings" ] || set -- --timings "$work/plan/timings"',
            f'hvd-ci test --results "$work/results/{job_id}" "$@" {arguments}',
        ]
        step = _step(job_id, job, commands, "results/**/*")
        needs = {built_by[cell.name]: None for cell in job.cells if cell.name in built_by}
        steps.append(step | _after(list(needs)))
    steps.append(_report_step(plan) | _after([*plan.builds, *plan.tests]))
    if plan.export:
        steps.append(
            _export_step(plan, plan.export, matrix_file) | _after([*plan.builds, *plan.tests])
        )
    return {"steps": _escaped(steps)}


def as_yaml(document: dict[str, Any]) -> str:
    return yaml.safe_dump(document, sort_keys=False, width=1000)


def _after(keys: list[str]) -> dict[str, Any]:
    return {"depends_on": keys, "allow_dependency_failure": True} if keys else {}


def _agents(runner: Runner) -> dict[str, Any]:
    return {"agents": {"queue": runner.queue}} if runner.queue else {}


def _engine() -> dict[str, str]:
    """Jobs pass images on, and suites may need several hosts, so it is never `host` or `auto`."""
    return {"HVD_CI_ENGINE": "podman" if os.environ.get("HVD_CI_ENGINE") == "podman" else "docker"}


def _commands(commands: list[str], artifacts: str) -> list[str]:
    """`commands`, with the plan at hand; `artifacts` are uploaded however they end."""
    upload = f'(cd "$work" && buildkite-agent artifact upload "{artifacts}"); rm -rf "$work"'
    return [_FETCH_PLAN[0], f"trap '{upload}' EXIT", *_FETCH_PLAN[1:], *commands]


def _step(job_id: str, job: Job, commands: list[str], artifacts: str) -> dict[str, Any]:
    return {
        "key": job_id,
        "label": f"{job.command} {job.name}",
        **_agents(job.runner),
        "env": _engine(),
        "soft_fail": job.allow_failure,
        "commands": _commands(commands, artifacts),
    }


def _report_step(plan: Plan) -> dict[str, Any]:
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
        "commands": _commands(commands, "report/*") if plan.tests else nothing,
    }


def _export_step(plan: Plan, export: Export, matrix_file: Path) -> dict[str, Any]:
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
        "env": _engine(),
        "commands": _commands(commands, "export/**/*"),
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
