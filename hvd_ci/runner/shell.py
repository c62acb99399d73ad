"""Open one cell."""

from collections.abc import Sequence
from contextlib import ExitStack

from hvd_ci.build.builder import Builder
from hvd_ci.build.result import BuildOptions
from hvd_ci.engines.protocol import Engine
from hvd_ci.matrix.model import Cell, Device, Matrix
from hvd_ci.runner.environment import shell_launch
from hvd_ci.runner.gpus import find_gpus, try_lease
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput, ExitCode, Unavailable


def only_cell(cells: Sequence[Cell]) -> Cell:
    if len(cells) != 1:
        names = "\n".join(f"  {cell.name}" for cell in cells[:10])
        raise BadInput(
            f"a shell opens one cell, and {len(cells)} are selected", f"Name one:\n{names}"
        )
    return cells[0]


def open_shell(
    matrix: Matrix,
    cell: Cell,
    engine: Engine,
    argv: tuple[str, ...],
    options: BuildOptions,
    gpus: int | None,
) -> int:
    """Run a command, or bash, in the project folder. `gpus` of None takes up to two if it can."""
    build = Builder(matrix, engine, options).build(cell)
    if build.status == "failed" or build.image is None:
        return build.error.exit_code if build.error else ExitCode.FAILED
    wanted = gpus if gpus is not None else 0 if cell.device is Device.CPU else 2
    present = find_gpus() if wanted else ()
    with ExitStack() as held:
        for count in range(wanted, -1, -1) if gpus is None else (wanted,):
            ids = held.enter_context(try_lease(present, count))
            if ids is not None:
                break
        else:
            raise Unavailable(
                f"{wanted} GPUs are not free; this machine has {len(present)} in all",
                "Ask for fewer with --gpus, or wait for the run that holds them.",
            )
        if wanted and not ids:
            progress.warn("no GPU is free, so this shell has none")
        return engine.interact(build.image, shell_launch(matrix, cell, argv, ids))
