from pathlib import Path

import click

from hvd_ci.cli import options


@click.command("list")
@options.selectors
@options.matrix_file
@options.as_json
@click.option("--wide", is_flag=True, help="Show every axis.")
@click.option("--names", is_flag=True, help="Print only names, one a line.")
def command(
    selectors: tuple[str, ...], matrix_file: Path, as_json: bool, wide: bool, names: bool
) -> None:
    """Show the cells, and the rules that apply to them.

    A selector is a cell's name, a glob, a tag or AXIS=VALUE. Several select their union,
    and a comma inside one means "and".

    \b
    Example:
      hvd-ci list smoke 'device=cpu,torch>=2'
    """
    from hvd_ci.cli import list_output

    matrix, cells = options.load(matrix_file, selectors)
    if as_json:
        options.print_json(list_output.as_json(matrix, cells))
    elif names:
        click.echo("\n".join(cell.name for cell in cells))
    else:
        click.echo("\n".join(list_output.as_text(matrix, cells, wide=wide)))
