"""Check results against a CI plan: a job that died leaves nothing, which must not read as green."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from hvd_ci.results.collect import Collection
from hvd_ci.results.model import Problem
from hvd_ci.results.records import first_mistake
from hvd_ci.support.errors import BadInput
from hvd_ci.support.text import decode


class ExpectedJob(BaseModel):
    job: str = Field(min_length=1)
    cells: list[str] = []
    allow_failure: bool = False


class ExpectedJobs(BaseModel):
    """The jobs that `hvd-ci plan` expects results from."""

    expected: list[ExpectedJob]


def read_plan(path: Path) -> ExpectedJobs:
    remedy = 'It should hold {"expected": [{"job": ID, "cells": [NAME]}]}, as `hvd-ci plan` prints.'
    try:
        return ExpectedJobs.model_validate_json(decode(path.read_bytes()))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}", remedy) from error
    except UnicodeError as error:
        raise BadInput(f"{path} is not a plan: {error}", remedy) from error
    except ValidationError as error:
        raise BadInput(f"{path} is not a plan: {first_mistake(error)}", remedy) from error


def missing_results(plan: ExpectedJobs, collection: Collection) -> Iterator[Problem]:
    """Yield a problem for each job, or cell of a job, that left no results."""
    places = [(cell.name, folder) for cell, folder in collection.cells]
    places += [
        (unit.cell, source.path.parent) for unit in collection.units for source in unit.sources
    ]
    visited = set(collection.folders)
    cells_under: dict[str, set[str]] = {}
    for cell, folder in set(places):
        for above in visited.intersection((folder, *folder.parents)):
            cells_under.setdefault(above.name or above.resolve().name, set()).add(cell)

    remedy = "Read that job's log: it failed, was cancelled or lost its runner before it uploaded."
    for job in plan.expected:
        present = cells_under.get(job.job, set())
        absent = [cell for cell in job.cells if cell not in present]
        if not present and not absent:
            absent = [""]  # The plan names no cell for this job.
        for cell in absent:
            message = "left no results for this cell" if present else "left no results"
            yield Problem(
                "missing", f"job {job.job}", message, cell, allowed=job.allow_failure, remedy=remedy
            )
