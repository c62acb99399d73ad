from pathlib import Path

import click

from hvd_ci.cli import options
from hvd_ci.support import progress


@click.command("bisect")
@click.argument("cell", required=False)
@options.matrix_file
@click.option("--axis", help="The package axis to search along; Horovod's too.")
@click.option("--good", required=True, help="A release that works; with no --axis, a cell.")
@click.option("--bad", required=True, help="A release that fails; with no --axis, a cell.")
@click.option("--suite", "suites", multiple=True, help="Judge by this suite, not by verification.")
@click.option("--pre", is_flag=True, help="Try pre-releases too.")
@click.option("--restart", is_flag=True, help="Forget the verdicts of an interrupted search.")
@options.engine
@options.jobs
@options.as_json
def command(
    cell: str | None,
    matrix_file: Path,
    axis: str | None,
    good: str,
    bad: str,
    suites: tuple[str, ...],
    pre: bool,
    restart: bool,
    engine_name: str,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Find the release that broke or fixed something, or the change between two cells that did.

    \b
    Examples:
      hvd-ci bisect lightning --axis lightning --good 1.2.10 --bad 1.2.6 --suite builtin
      hvd-ci bisect --good baseline --bad upgrade
    """
    from hvd_ci.engines.choose import choose_engine
    from hvd_ci.matrix.select import select_one
    from hvd_ci.upgrade.bisect import along_axis, between_cells
    from hvd_ci.upgrade.trials import Judge

    if bool(cell) != bool(axis):
        raise click.UsageError("give CELL and --axis, or neither and two cells as --good and --bad")
    matrix, _ = options.load(matrix_file, ())
    judge = Judge(matrix, choose_engine(engine_name), suites, jobs)
    if restart:
        judge.forget()
    with progress.following():
        if cell and axis:
            result = along_axis(matrix, select_one(matrix, cell), axis, (good, bad), pre, judge)
        else:
            result = between_cells(matrix, select_one(matrix, good), select_one(matrix, bad), judge)
    judge.forget()

    if as_json:
        steps = [{"tried": tried, **vars(trial)} for tried, trial in result.steps]
        options.print_json({**vars(result), "steps": steps})
    else:
        for tried, trial in result.steps:
            click.echo(f"{trial.verdict:8} {tried}  {trial.detail}".rstrip())
        click.echo(result.summary)
