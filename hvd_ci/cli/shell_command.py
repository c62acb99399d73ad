from pathlib import Path
from typing import Literal

import click

from hvd_ci.cli import options


class _ShellCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keep what follows `--` for the command. Click would take its first word for CELL."""
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["argv"] = (*(ctx.params.get("argv") or ()), *args[end + 1 :])
        return rest


@click.command("shell", cls=_ShellCommand)
@click.argument("cell", required=False)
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
@click.option(
    "--network", type=click.Choice(["none", "bridge", "host"], case_sensitive=False),
    is_flag=False, flag_value="bridge",
    help="As a suite's `network`; with no value, bridge. [default: the suite's, or none]",
)  # fmt: skip
@options.jobs
@options.engine
@options.locked
def command(
    cell: str | None,
    argv: tuple[str, ...],
    matrix_file: Path,
    suite: str | None,
    gpus: int | None,
    network: Literal["none", "bridge", "host"] | None,
    jobs: int | None,
    engine_name: str,
    locked: bool,
) -> int:
    """Open a cell in the project folder, or run one command there.

    CELL is any selector that leaves one cell. A matrix of one cell needs none.
    The exit code is the command's.

    \b
    Examples:
      hvd-ci shell --network bridge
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
    engine = choose_engine(engine_name)
    return open_shell(matrix, chosen, engine, argv, build, gpus, suite, network)
