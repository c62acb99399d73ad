"""The whole of `hvd-ci test`: run, then report, with the results folder held throughout."""

from collections.abc import Sequence
from pathlib import Path

from hvd_ci.build.result import exit_code
from hvd_ci.engines.protocol import Engine
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.report.publish import publish, read_base
from hvd_ci.runner.folder import ResultsFolder
from hvd_ci.runner.options import RunOptions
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
) -> ExitCode:
    folder = ResultsFolder(options.results)
    with folder.held():
        # Read now: this run may replace it, and a bad one should not be found after an hour's work.
        usable = folder.usable_base(base)
        before = read_base([usable]) if usable else None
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
            usable, before, fail_on_new_skips = None, None, False
        verdict = publish(
            options.results,
            base=usable,
            base_as_read=before,
            fail_on_new_skips=fail_on_new_skips,
            as_json=as_json,
            project=matrix.root,
            shard=options.shard is not None,
        )
        excused = {build.cell.name for build in result.builds if build.cell.allow_failure}
        if any(unit.status == "failed" and unit.cell not in excused for unit in result.units):
            return verdict
        return exit_code(result.builds) or verdict
