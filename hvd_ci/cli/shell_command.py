from pathlib import Path

import click

from hvd_ci.cli import options


@click.command("shell")
@click.argument("cell")
@click.argument("argv", nargs=-1, metavar="[-- COMMAND...]")
@options.matrix_file
@click.option(
    "--gpus", type=click.IntRange(min=0),
    help="GPUs to lease. [default: up to 2 in a GPU cell]",
)  # fmt: skip
@options.jobs
@options.engine
@options.locked
def command(
    cell: str,
    argv: tuple[str, ...],
    matrix_file: Path,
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
    """
    from hvd_ci.build.result import BuildOptions
    from hvd_ci.engines.choose import choose_engine
    from hvd_ci.runner.shell import only_cell, open_shell

    matrix, cells = options.load(matrix_file, (cell,))
    build = BuildOptions(locked=locked, jobs=jobs)
    return open_shell(matrix, only_cell(cells), choose_engine(engine_name), argv, build, gpus)
