"""Which cells of a run may be exported: those that passed in full, as the build that is here."""

from collections.abc import Sequence
from pathlib import Path

from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.recipe.recipe import prepare
from hvd_ci.results.collect import collect
from hvd_ci.results.expected import Plan, read_plan
from hvd_ci.results.model import Problem, Report
from hvd_ci.results.verdict import judge, why_unproven
from hvd_ci.support import progress
from hvd_ci.support.errors import Failed, HvdCiError
from hvd_ci.support.text import one_line


def green_cells(
    matrix: Matrix, cells: Sequence[Cell], results: Path, expect: Path, locked: bool
) -> list[str]:
    """Never empty, because `export` would take no selector for every cell."""
    plan = read_plan(expect)
    # When every job has died, nothing has made the folder.
    found = collect([results] if results.exists() else [])
    report = judge(found, plan=plan)
    planned = {name for job in plan.expected for name in job.cells}
    cells = [cell for cell in cells if cell.name in planned]
    faults = {cell.name: _fault(report, plan, cell.name) for cell in cells}

    passed = [cell for cell in cells if not faults[cell.name]]
    for name, recipe in prepare(matrix, passed, locked, write=False).items():
        tested = {record.image or "" for record, _ in found.cells if record.name == name}
        if isinstance(recipe, HvdCiError):
            faults[name] = recipe.message
        elif not tested or not all(recipe.short_key in image for image in tested):
            faults[name] = (
                f"another build was tested than {recipe.reference}; "
                "every job needs the same commit, locks and HVD_CI_BASE"
            )

    for name, fault in faults.items():
        if fault:
            progress.say(one_line(f"not green: {name}: {fault}"))
    green = [name for name, fault in faults.items() if not fault]
    if not green:
        raise Failed("no cell is green, so there is nothing to export", "Read the run's report.")
    return green


def _fault(report: Report, plan: Plan, name: str) -> str | None:
    of_no_cell = (p for p in report.problems_by_cell.get("", ()) if p.kind != "empty")
    concerning = (str(problem) for problem in of_no_cell if name in _concerned(problem, plan))
    return why_unproven(report, name) or next(concerning, None)


def _concerned(problem: Problem, plan: Plan) -> list[str]:
    """A record that cannot be read names no cell, but its path has the job's folder in it."""
    folders = Path(problem.subject).parts
    jobs = [job for job in plan.expected if job.job in folders] or plan.expected
    cells = [name for job in jobs for name in job.cells]
    return [name for name in cells if name in folders] or cells
