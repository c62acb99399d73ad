"""Make the command that repeats a build or a unit."""

import os
import shlex

from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.runner.plan.options import DEFAULT_EXECUTOR, RunOptions
from hvd_ci.runner.plan.units import Unit

# A rerun must not replace the results of the run that suggested it.
RERUN_RESULTS = "results-rerun"


def build_command(matrix: Matrix, engine: str, cell: Cell) -> str:
    return _command("build", matrix, engine, cell)


def unit_command(matrix: Matrix, engine: str, unit: Unit, options: RunOptions) -> str:
    name = unit.undivided.name  # Another run may divide its file otherwise.
    arguments = ["--results", RERUN_RESULTS, "--suite", unit.suite.name, "--unit", name]
    if options.keyword:
        arguments += ["-k", options.keyword]
    if options.executor != DEFAULT_EXECUTOR:
        arguments += ["--on", options.executor]
    return _command("test", matrix, engine, unit.cell, *arguments)


def _command(verb: str, matrix: Matrix, engine: str, cell: Cell, *rest: str) -> str:
    # Relative, so that a command from a CI log works in a clone.
    path = os.path.relpath(matrix.path)
    file = [] if path == "matrix.yaml" else ["-f", path]
    return shlex.join(["hvd-ci", verb, cell.name, *file, "--engine", engine, *rest])
