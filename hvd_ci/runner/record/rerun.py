"""Write the shortest command that repeats a build, a unit or a test, and nothing else."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.matrix.select import select
from hvd_ci.runner.plan.options import DEFAULT_EXECUTOR, RunOptions
from hvd_ci.runner.plan.units import Unit, units_for
from hvd_ci.support.errors import BadInput

# A rerun must not replace the results of the run that suggested it.
_RESULTS = "results-rerun"


class RerunCommands:
    def __init__(self, matrix: Matrix, options: RunOptions) -> None:
        self._matrix = matrix
        self._options = options
        self._cells_with = Counter(item for cell in matrix.cells for item in cell.axes.items())
        # By the cell's name.
        self._selectors: dict[str, list[str]] = {}
        self._units: dict[str, Sequence[Unit]] = {}

    def of_build(self, cell: Cell) -> str:
        return self._command("build", cell, [])

    def of_unit(self, unit: Unit) -> str:
        suite = ["--suite", unit.suite.id]
        words = self._naming_run(unit, self._units_of(unit.cell)) or suite
        if unit.test or (unit.file not in ("", unit.targets.only_file) and not unit.builtin):
            # A bare name would match in every folder. Another run may divide the file otherwise.
            by_file = "/" in unit.file and not unit.test and words == suite
            words = [*suite, "--unit", unit.file if by_file else unit.undivided.name]
        keyword = self._options.keyword
        return self._test_command(unit, [*words, *(("-k", keyword) if keyword else ())])

    def before_id(self, unit: Unit, tests: Sequence[str]) -> str:
        """Return the command that lacks only `--test`, for one of these tests of the unit."""
        holders = [other for other in self._units_of(unit.cell) if other.may_hold(tests)]
        return self._test_command(unit, self._naming_run(unit, holders))

    def _naming_run(self, unit: Unit, among: Sequence[Unit]) -> list[str]:
        """Return the options that tell the unit's suite and launcher from the others'."""
        same_suite = [other for other in among if other.suite.id == unit.suite.id]
        if len(same_suite) > 1:
            own = (other for other in same_suite if other.suite_run == unit.suite_run)
            return ["--unit", (unit if unit.builtin else next(own)).name]
        return [] if len(among) == 1 else ["--suite", unit.suite.id]

    def _units_of(self, cell: Cell) -> Sequence[Unit]:
        if cell.name not in self._units:
            try:
                self._units[cell.name] = units_for(self._matrix, cell)
            except BadInput:  # A suite that this run leaves out is broken, so name the right one.
                self._units[cell.name] = ()
        return self._units[cell.name]

    def _test_command(self, unit: Unit, words: list[str]) -> str:
        executor = self._options.executor
        where = [] if executor == DEFAULT_EXECUTOR else ["--on", executor]
        results = str(self._matrix.results_folder(_RESULTS))
        return self._command("test", unit.cell, ["--results", results, *words, *where])

    def _command(self, verb: str, cell: Cell, rest: list[str]) -> str:
        if cell.name not in self._selectors:
            self._selectors[cell.name] = self._selector(cell)
        # Relative, so that a command from a CI log works in a clone.
        path = os.path.relpath(self._matrix.path)
        file = [] if path == "matrix.yaml" else ["-f", path]
        engine = [] if self._options.engine == "auto" else ["--engine", self._options.engine]
        return shlex.join(["hvd-ci", verb, *self._selectors[cell.name], *file, *engine, *rest])

    def _selector(self, cell: Cell) -> list[str]:
        """Return the cell's name, or something shorter that selects it alone."""
        if len(self._matrix.cells) == 1:
            return []
        own = (item for item in cell.axes.items() if self._cells_with[item] == 1)
        terms = (f"{axis}={value or 'none'}" for axis, value in own)
        for term in sorted(terms, key=len):
            with suppress(BadInput):
                shorter = len(shlex.quote(term)) < len(cell.name)
                if shorter and [each.name for each in select(self._matrix, [term])] == [cell.name]:
                    return [term]
        return [cell.name]
