from pathlib import Path

import click

from hvd_ci.support.errors import ExitCode


@click.command("init")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def command(folder: Path) -> ExitCode:
    """Write a starter matrix, noxfile and workflow.

    The matrix uses the project's pyproject.toml or setup.py, its requirement files and its tests.
    A file that is already there is left as it is.

    \b
    Example:
      hvd-ci init && hvd-ci test
    """
    from hvd_ci.cli.starter import write_starter

    files, remarks = write_starter(folder)
    for remark in remarks:
        click.echo(remark)
    for path, written in files.items():
        click.echo(f"wrote {path}" if written else f"kept  {path}, which was already there")
    click.echo("Next: `hvd-ci list` shows the cells, and `hvd-ci test` builds and tests them.")
    return ExitCode.OK
