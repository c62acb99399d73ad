"""Build and test cells, and export those that pass. A cell that fails stops no other."""

import textwrap
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from hvd_ci.build.cell_builder import CellBuilder
from hvd_ci.build.failures import explain
from hvd_ci.build.result import BuildOptions, BuildResult
from hvd_ci.engines.log import BuildLog, Cancellation, StepFailed
from hvd_ci.engines.protocol import Engine
from hvd_ci.export.exporter import Exporter
from hvd_ci.lock.locker import Locker, this_platform
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.recipe.prepare import make_recipe
from hvd_ci.recipe.recipe import Recipe
from hvd_ci.report.overview import Overview
from hvd_ci.report.publish import Outputs, write_files
from hvd_ci.results import records
from hvd_ci.results.collect import collect
from hvd_ci.results.verdict import judge, why_unproven
from hvd_ci.runner.plan.options import RunOptions
from hvd_ci.runner.plan.units import units_for
from hvd_ci.runner.record.results_folder import ResultsFolder
from hvd_ci.runner.run import run_tests
from hvd_ci.support import digests, progress
from hvd_ci.support.errors import ExitCode, Failed, HvdCiError, Unavailable
from hvd_ci.support.files import cache_folder
from hvd_ci.support.text import one_line

_UNTESTED = "To ship it with no test, pass --untested."


@dataclass(frozen=True)
class ExportResult:
    cell: Cell
    artifacts: tuple[str, ...] = ()
    error: HvdCiError | None = None


def exit_code(results: Sequence[ExportResult]) -> ExitCode:
    """Return the exit code. An `allow-failure` cell counts only if nothing was exported."""
    if any(result.artifacts for result in results):
        results = [result for result in results if not result.cell.allow_failure]
    return min((result.error.exit_code for result in results if result.error), default=ExitCode.OK)


def _test(
    matrix: Matrix, cells: Sequence[Cell], engine: Engine, options: BuildOptions
) -> Iterator[tuple[BuildResult, HvdCiError | None]]:
    """Test the cells, and yield each one's build with what forbids shipping it, if anything."""
    # Beside the build logs, so that the project's own results stay as they are.
    results = cache_folder() / "logs" / f"{digests.of_json(str(matrix.path.resolve()))[:16]}-export"
    with ResultsFolder(results).held():
        # A stored pass with the same key stands for a run.
        asked = RunOptions(results, reuse=True, to_ship=True, build=options)
        run = run_tests(matrix, cells, engine, asked)
        report = judge(collect([results], alone=True))
        write_files(Overview(report), Outputs(results, project=matrix.root))
    remedy = f"Read {results / records.REPORT_HTML}. {_UNTESTED}"
    for build in run.builds:
        name = build.cell.name
        if why := why_unproven(report, name):
            failed = [str(failure.test) for failure in report.failures if name in failure.cells]
            shown = [*failed[:3], "..."] if len(failed) > 3 else failed
            which = f" ({', '.join(shown)})" if shown else ""
            yield build, Failed(one_line(f"its suites did not pass: {why}{which}", 1000), remedy)
        else:
            yield build, None


def _not_exported(cell: Cell, error: HvdCiError, where: str = "") -> ExportResult:
    detail = textwrap.indent(f"{error}{where}", "    ")
    progress.step(cell.name, f"NOT EXPORTED\n{detail}", failed=True)
    progress.finish(cell.name, True, error.message)
    return ExportResult(cell, error=error)


@dataclass(frozen=True)
class CellExporter:
    matrix: Matrix
    engine: Engine
    format_name: str
    exporter: Exporter
    untested: bool = False

    def export_all(
        self, cells: Sequence[Cell], options: BuildOptions
    ) -> Generator[ExportResult, None, None]:
        """Yield each cell as it ends. Closing the generator stops all work."""
        wanted = []
        for cell in cells:
            if error := self._refusal(cell):
                yield _not_exported(cell, error)
            else:
                wanted.append(cell)
        if not wanted:
            return
        if self.untested:
            builder = CellBuilder(self.matrix, self.engine, options)
            with closing(builder.build_all(wanted)) as building:
                yield from map(self._export, building)
            return
        for built, error in _test(self.matrix, wanted, self.engine, options):
            if built.error:
                yield ExportResult(built.cell, error=built.error)
                continue
            progress.add(built.cell.name)  # Its tests have ended its row.
            yield _not_exported(built.cell, error) if error else self._export(built)

    def _refusal(self, cell: Cell) -> HvdCiError | None:
        if error := self.exporter.refusal(cell):
            return error
        if self.untested or units_for(self.matrix, cell):
            return None
        remedy = f"Add one to {self.matrix.path.name}. {_UNTESTED}"
        return Failed("no suite applies to this cell", remedy)

    def _export(self, built: BuildResult) -> ExportResult:
        if built.error:
            return ExportResult(built.cell, error=built.error)
        cell, cancellation, log = built.cell, Cancellation(), None
        try:
            recipe = self._recipe(built)
            logs = cache_folder() / "logs" / f"{recipe.short_key}-{self.engine.name}"
            path = logs / f"export-{self.format_name}.log"
            # Another export of this cell would write the same log, and do the same work.
            with cancellation.key_lock(f"{recipe.short_key}-export-{self.format_name}"):
                log = BuildLog(path, cell.name, cancellation, set())
                artifacts = self.exporter.export(recipe, str(built.image), log)
        except StepFailed as failure:
            error, _ = explain(failure, self.matrix, cell)
            where = f"\nlog: {failure.log}"
        except (HvdCiError, OSError) as fault:
            error = fault if isinstance(fault, HvdCiError) else Unavailable.from_os_error(fault)
            written = log and log.path.is_file() and log.path.stat().st_size
            where = f"\nlog: {log.path}" if log and written else ""
        else:
            progress.step(cell.name, "exported")
            progress.finish(cell.name, False)
            return ExportResult(cell, tuple(artifacts))
        finally:
            cancellation.cancel()
        return _not_exported(cell, error, where)

    def _recipe(self, built: BuildResult) -> Recipe:
        """Make the recipe from the build's lock, since a nightly cell would resolve to another."""
        locker = Locker(self.matrix)
        cell = next(each for each in self.matrix.cells if each.name == built.cell.name)
        lock = locker.current(cell, this_platform())
        if lock and (recipe := make_recipe(self.matrix, cell, lock, locker)).key == built.key:
            return recipe
        raise Failed("the cell's files changed while it was built", "Export it again.")
