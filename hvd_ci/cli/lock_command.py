import textwrap
from pathlib import Path

import click

from hvd_ci.cli import options
from hvd_ci.support.errors import ExitCode


@click.command("lock")
@options.selectors
@options.matrix_file
@click.option("--check", is_flag=True, help="Write nothing; fail if a lock is out of date.")
@click.option("--upgrade", is_flag=True, help="Resolve again, even where a lock is current.")
@options.engine
@options.as_json
def command(
    selectors: tuple[str, ...],
    matrix_file: Path,
    check: bool,
    upgrade: bool,
    engine_name: str,
    as_json: bool,
) -> ExitCode:
    """Resolve cells into images/, and print the packages that changed.

    Only a cell with `existing` needs an engine, to see what is there.

    \b
    Example:
      hvd-ci lock torch=2.0.0
    """
    from hvd_ci.recipe.images import locks
    from hvd_ci.recipe.lock_cells import lock_cells

    if check and upgrade:
        raise click.UsageError("--check writes nothing, so it cannot --upgrade")
    matrix, cells = options.load(matrix_file, selectors)
    surveyor = None
    if any(cell.existing for cell in cells):
        from hvd_ci.engines.choose import choose_engine

        surveyor = choose_engine(engine_name).inspect_python
    documents, codes, outdated = [], [], {}
    for locked in lock_cells(matrix, cells, check, upgrade, surveyor):
        error = str(locked.error) if locked.error else None
        if not as_json:
            click.echo(f"{locked.status:8}  {locked.name}  {locked.platform}")
            for detail in filter(None, (*map(str, locked.changes), error)):
                click.echo(textwrap.indent(detail, "    "))
        documents.append({**vars(locked), "changes": [*map(vars, locked.changes)], "error": error})
        if locked.error:
            codes.append(locked.error.exit_code)
        elif locked.status == "outdated":
            codes.append(ExitCode.FAILED)
            outdated[locked.name] = locked.platform
    if as_json:
        options.print_json(documents)
    if outdated:
        stale = [cell for cell in cells if cell.name in outdated]
        click.echo(locks.remedy(matrix, stale, outdated[stale[0].name]), err=True)
    return min(codes, default=ExitCode.OK)
