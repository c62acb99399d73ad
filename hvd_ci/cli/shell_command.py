from pathlib import Path

import click

from hvd_ci.cli import options


@click.command("shell")
@click.argument("cell")
@click.argument("argv", nargs=-1, metavar="[-- COMMAND...]")
@options.matrix_file
@click.option(
    "--suite", metavar="NAME",
    help="Take this suite's variables, folder, data, container and GPUs, and run its set-up.",
)  # fmt: skip
@click.option(
    "--gpus", type=click.IntRange(min=0),
    help="GPUs to lease. [default: the suite's, or up to 2 in a GPU cell]",
)  # fmt: skip
@options.jobs
@options.engine
@options.locked
def command(
    cell: str,
    argv: tuple[str, ...],
    matrix_file: Path,
    suite: str | None,
    gpus: int | None,
    jobs: int | None,
    engine_name: str,
    locked: bool,
) -> int:
    """Open a cell in the project folder, or run one command there.

    CELL is any selector that leaves one cell. The exit code is the command's.

    \b
    Examples:
      hvd-ci shell smoke
      hvd-ci shell smoke -- horovodrun -np 2 python train.py
      hvd-ci shell smoke --suite mnist
    """
    from hvd_ci.build.result import BuildOptions
    from hvd_ci.engines.choose import choose_engine
    from hvd_ci.matrix.select import select_one
    from hvd_ci.runner.shell import open_shell

    matrix, _ = options.load(matrix_file, ())
    build = BuildOptions(locked=locked, jobs=jobs)
    chosen = select_one(matrix, cell)
    return open_shell(matrix, chosen, choose_engine(engine_name), argv, build, gpus, suite)
