"""Test cells before they are exported. A stored pass with the same key stands for a run."""

from collections.abc import Iterator, Sequence

from hvd_ci.build.result import BuildOptions, BuildResult
from hvd_ci.engines.protocol import Engine
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.report.overview import Overview
from hvd_ci.report.publish import Outputs, write_files
from hvd_ci.results import records
from hvd_ci.results.collect import collect
from hvd_ci.results.verdict import judge, why_unproven
from hvd_ci.runner.plan.options import RunOptions
from hvd_ci.runner.plan.units import units_for
from hvd_ci.runner.record.results_folder import ResultsFolder
from hvd_ci.runner.run import run_tests
from hvd_ci.support import digests
from hvd_ci.support.errors import Failed, HvdCiError
from hvd_ci.support.files import cache_folder
from hvd_ci.support.text import one_line

_UNTESTED = "To ship it with no test, pass --untested."


def lack_of_suites(matrix: Matrix, cell: Cell) -> HvdCiError | None:
    """Return an error if no suite applies to the cell."""
    if units_for(matrix, cell):
        return None
    return Failed("no suite applies to this cell", f"Add one to {matrix.path.name}. {_UNTESTED}")


def tested(
    matrix: Matrix, cells: Sequence[Cell], engine: Engine, options: BuildOptions
) -> Iterator[tuple[BuildResult, HvdCiError | None]]:
    """Test the cells, and yield each one's build with what forbids shipping it, if anything."""
    # Beside the build logs, so that the project's own results stay as they are.
    results = cache_folder() / "logs" / f"{digests.of_json(str(matrix.path.resolve()))[:16]}-export"
    with ResultsFolder(results).held():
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
