"""The plan as JSON, and the folder that carries it from the planning job to the others.

plan.json          the plan, with the jobs that the report expects
github-output      `push`, `build`, `test` and any `export`, for $GITHUB_OUTPUT
jobs/ID            a job's arguments, one a line; those of `export` start with the matrix file
digests/plan.json  the images that the registry already has, in the form of `build --json`
locks/PATH         the nightly cells' locks, by their paths from the working folder
timings/           an earlier run's unit records, by which every shard makes the same split
"""

import json
import os
from pathlib import Path
from typing import Any

from hvd_ci.ci.jobs import ANY_CACHE, Export, Job, Plan
from hvd_ci.results.records import UNIT_FILE
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import write_atomically


def plan_document(plan: Plan) -> dict[str, Any]:
    def described(jobs: dict[str, Job]) -> dict[str, Any]:
        return {
            "include": [
                {
                    **_matrix_entry(job_id, job),
                    "cells": [cell.name for cell in job.cells],
                    "suites": job.suites,
                    "shard": job.shard and "{}/{}".format(*job.shard),
                    "gpus": job.runner.gpus,
                }
                for job_id, job in jobs.items()
            ]
        }

    return {
        "push": plan.push,
        "build": described(plan.builds),
        "test": described(plan.tests),
        "export": {"include": _export_entries(plan)},
        "in_registry": {item.cell.name: item.digest for item in plan.work if item.digest},
        "expected": [
            {
                "job": job_id,
                "cells": [cell.name for cell in job.cells],
                "allow_failure": job.allow_failure,
            }
            for job_id, job in plan.tests.items()
        ],
        "notes": plan.notes,
    }


def _matrix_entry(job_id: str, job: Job) -> dict[str, Any]:
    """Without the cells, which could pass the megabyte that a job's output may hold."""
    passes = {"passes": job.passes[0], "passes_fallbacks": "\n".join(job.passes)}
    return {
        "id": job_id,
        "name": job.name,
        "labels": job.runner.labels,
        "allow_failure": job.allow_failure,
        "cache": job.caches[0] if job.caches else "",
        "cache_fallbacks": "\n".join(job.caches),
        **(passes if job.command == "test" else {}),
    }


def _export_entries(plan: Plan) -> list[dict[str, Any]]:
    if not plan.export:
        return []
    # With no image to pull, the job builds the same key again, from the tests' extensions.
    cache = "" if plan.push else ANY_CACHE
    return [
        {
            "id": "export",
            "format": plan.export.format,
            "labels": plan.cpu_runner.labels,
            "cache": cache,
            "cache_fallbacks": cache,
            "repository": plan.export.repository,
        }
    ]


def job_arguments(job: Job, matrix_file: Path) -> tuple[str, ...]:
    path = os.path.relpath(matrix_file)
    return _passable(job.arguments if path == "matrix.yaml" else (f"--file={path}", *job.arguments))


def export_arguments(export: Export, matrix_file: Path) -> tuple[str, ...]:
    """The first names the matrix, which the job's other commands need too."""
    return _passable((f"--file={os.path.relpath(matrix_file)}", *export.arguments))


def _passable(arguments: tuple[str, ...]) -> tuple[str, ...]:
    for argument in arguments:
        if not argument.isprintable():
            raise BadInput(f"{argument!r} cannot be passed to a CI job", "Rename it.")
    return arguments


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not an empty folder", "Remove it, or name another.")


def write_handover(plan: Plan, matrix_file: Path, folder: Path, timed: Path | None = None) -> None:
    outputs = {
        "push": plan.push,
        "build": [_matrix_entry(*entry) for entry in plan.builds.items()],
        "test": [_matrix_entry(*entry) for entry in plan.tests.items()],
        **({"export": _export_entries(plan)} if plan.export else {}),
    }
    present = [
        {"name": item.cell.name, "status": "cached", "key": item.key, "digest": item.digest}
        for item in plan.work
        if item.digest
    ]
    files: dict[str, str | bytes] = {
        "plan.json": json.dumps(plan_document(plan), indent=2),
        "github-output": "".join(f"{key}={json.dumps(value)}\n" for key, value in outputs.items()),
        "digests/plan.json": json.dumps(present, indent=2),
    }
    for job_id, job in (plan.builds | plan.tests).items():
        files[f"jobs/{job_id}"] = "\n".join(job_arguments(job, matrix_file)) + "\n"
    if plan.export:
        files["jobs/export"] = "\n".join(export_arguments(plan.export, matrix_file)) + "\n"
    for lock in (item.fresh_lock for item in plan.work if item.fresh_lock):
        path = Path(os.path.relpath(lock))
        if ".." in path.parts:
            raise BadInput(f"{lock} is outside this folder", "Plan from the repository's root.")
        files[f"locks/{path}"] = lock.read_bytes()
    if timed and any(job.shard for job in plan.tests.values()):
        for record in timed.rglob(UNIT_FILE):
            files[f"timings/{record.relative_to(timed)}"] = record.read_bytes()
    for name, content in files.items():
        write_atomically(folder / name, content)
