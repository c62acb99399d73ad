"""The whole of `hvd-ci test`: run, then report, with the results folder held throughout."""

from collections.abc import Sequence
from pathlib import Path

from hvd_ci.build.result import BuildResult, exit_code
from hvd_ci.engines.protocol import Engine
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.report.base_run import Base, keep_base, next_base, read_base
from hvd_ci.report.publish import Outputs, base_to_compare, emit, make_report
from hvd_ci.results import ownership
from hvd_ci.results.collect import collect
from hvd_ci.results.model import Report
from hvd_ci.runner.plan.last_failed import with_last_failures
from hvd_ci.runner.plan.options import RunOptions
from hvd_ci.runner.record.results_folder import ResultsFolder
from hvd_ci.runner.run import run_tests
from hvd_ci.support import progress
from hvd_ci.support.errors import ExitCode


def run_and_report(
    matrix: Matrix,
    cells: Sequence[Cell],
    engine: Engine,
    options: RunOptions,
    *,
    base: Path | None,
    fail_on_new_skips: bool,
    as_json: bool,
    part: bool = False,
) -> ExitCode:
    """Run the cells' suites, write the reports, and return the exit code."""
    folder = ResultsFolder(options.results)
    ownership.require_room_for_reports(options.results, matrix.root)
    ownership.require_room_for_run(options.results, (cell.name for cell in cells))
    with folder.held():
        # Read now: this run replaces it, and a bad base should not be found after an hour's work.
        usable = folder.usable_base(base)
        kept_base = read_base([folder.path], alone=True) if folder.has_run() else Base()
        if usable and usable.resolve() == folder.path and kept_base.cells:
            before: Base | None = kept_base
        else:
            before = base_to_compare([usable] if usable else [], fail_on_new_skips)
        if options.last_failed:
            gate = before.cells if before and fail_on_new_skips else None
            options = with_last_failures(matrix, cells, options, gate)
        # Until it is judged, the new run must not pass for the base.
        keep_base(folder.path, kept_base)
        try:
            with progress.following():
                result = run_tests(matrix, cells, engine, options)
        except KeyboardInterrupt:
            progress.say(
                f"What had finished is kept in {options.results}; `hvd-ci report` reads it."
            )
            raise
        if not result.units:
            progress.say("This shard is empty: there are more shards than units.")
            before = None
        part = part or (options.shard is not None and options.shard.count > 1)
        # A suite may have written there too.
        ownership.require_room_for_reports(options.results, matrix.root, after_run=True)
        collection = collect([options.results], alone=True)
        report = make_report(collection, before, None, fail_on_new_skips, part=part)
        keep_base(folder.path, next_base(report, lambda: kept_base, before))
        emit(report, Outputs(options.results, as_json=as_json, project=matrix.root))
        return _exit_code(report, result.builds)


def _exit_code(report: Report, builds: Sequence[BuildResult]) -> ExitCode:
    """Return the exit code. A failed test outweighs what a build lacked."""
    if report.ok:
        return ExitCode.OK
    failed_unit = any(problem.kind == "unit" and not problem.allowed for problem in report.problems)
    if failed_unit or not all(failure.allowed for failure in report.failures):
        return ExitCode.FAILED
    return exit_code(builds) or ExitCode.FAILED
