from pathlib import Path

import click

from hvd_ci.cli import options
from hvd_ci.cli.options import PATH


@click.command("test")
@options.selectors
@options.matrix_file
@options.suites
@click.option(
    "--unit", "units", multiple=True, metavar="GLOB",
    help="Only this test file, or the unit of this name; repeatable.",
)  # fmt: skip
@click.option("-k", "keyword", metavar="EXPRESSION", help="Only tests that match, as in pytest.")
@click.option(
    "--test", "tests", multiple=True, metavar="ID",
    help="Only this pytest id, of a test, a class or a file; repeatable.",
)  # fmt: skip
@click.option("--last-failed", is_flag=True, help="Only what failed in the last run in --results.")
@click.option("--results", type=PATH, help="Where they go. [default: OUTPUT-FOLDER/results]")
@click.option("--shard", metavar="I/N", help="Run the Ith of N even parts.")
@click.option("--timings", type=PATH, help="Earlier results to balance shards by.")
@click.option("--base", type=PATH, help="Earlier results to compare with; may be --results itself.")
@click.option("--fail-on-new-skips", is_flag=True, help="Fail if a test that ran in --base skips.")
@click.option(
    "--reuse", is_flag=True, help="Take a unit's earlier pass if its inputs are the same."
)
@click.option(
    "--allow-not-run", is_flag=True, help="Excuse units that lack GPUs or hosts, if others ran."
)
@click.option(
    "--part", is_flag=True,
    help="One of several jobs: as for a shard, their merged report must show that tests ran.",
)  # fmt: skip
@options.jobs
@options.engine
@options.executor
@options.locked
@options.as_json
def command(
    selectors: tuple[str, ...],
    matrix_file: Path,
    suites: tuple[str, ...],
    units: tuple[str, ...],
    keyword: str | None,
    tests: tuple[str, ...],
    last_failed: bool,
    results: Path | None,
    shard: str | None,
    timings: Path | None,
    base: Path | None,
    fail_on_new_skips: bool,
    reuse: bool,
    allow_not_run: bool,
    part: bool,
    jobs: int | None,
    engine_name: str,
    executor: str,
    locked: bool,
    as_json: bool,
) -> int:
    """Build cells where needed, run their suites, and report.

    \b
    Examples:
      hvd-ci test smoke
      hvd-ci test torch=2.0.0 --suite builtin -k allreduce
      hvd-ci test --last-failed
      hvd-ci test --reuse
      hvd-ci test --base results --fail-on-new-skips
    """
    from concurrent.futures import ThreadPoolExecutor

    from hvd_ci.build.result import BuildOptions
    from hvd_ci.engines.choose import choose_engine
    from hvd_ci.runner.plan.options import RunOptions
    from hvd_ci.runner.plan.shards import Shard

    matrix, cells = options.load(matrix_file, selectors)
    run_options = RunOptions(
        results=results or matrix.results_folder(),
        suites=suites,
        units=units,
        keyword=keyword,
        tests=tests,
        last_failed=last_failed,
        shard=None if shard is None else Shard.parse(shard),
        timings=timings,
        allow_not_run=allow_not_run,
        reuse=reuse,
        executor=executor,
        engine=engine_name,
        build=BuildOptions(locked=locked, jobs=jobs),
    )
    engine = choose_engine(engine_name)
    with ThreadPoolExecutor(1) as meanwhile:
        meanwhile.submit(engine.can_mount)  # The host engine starts a process to find out.
        from hvd_ci.cli.run_and_report import run_and_report

    return run_and_report(
        matrix,
        cells,
        engine,
        run_options,
        base=base,
        fail_on_new_skips=fail_on_new_skips,
        as_json=as_json,
        part=part,
    )
