import os
from pathlib import Path

import click

from hvd_ci.ci.workflow import FILE_NAME, starter_workflow

_FILES = Path(__file__).with_name("starter_files")


@click.command("init")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def command(folder: Path) -> None:
    """Write a starter matrix, noxfile and workflow.

    The matrix uses the project's pyproject.toml or setup.py, its requirement files and its tests.
    A file that is already there is left as it is.

    \b
    Example:
      hvd-ci init && hvd-ci test
    """
    from hvd_ci.importer.adopt import adopt_project
    from hvd_ci.support.files import write_atomically

    # A new matrix.yaml would hide a matrix.yml.
    matrix = "matrix.yml" if (folder / "matrix.yml").exists() else "matrix.yaml"
    adopted = None if os.path.lexists(folder / matrix) else adopt_project(folder)
    for remark in adopted.remarks if adopted else ():
        click.echo(remark)
    contents = {
        matrix: adopted.text if adopted else (_FILES / "matrix.yaml").read_text(encoding="utf-8"),
        "noxfile.py": (_FILES / "noxfile.py").read_text(encoding="utf-8"),
        f".github/workflows/{FILE_NAME}": starter_workflow(),
        ".gitignore": "/results/\n/results-rerun/\n/.nox/\n",
    }
    for name, content in contents.items():
        if os.path.lexists(folder / name):
            click.echo(f"kept  {folder / name}, which was already there")
        else:
            write_atomically(folder / name, content)
            click.echo(f"wrote {folder / name}")
    click.echo("Next: `hvd-ci list` shows the cells, and `hvd-ci test` builds and tests them.")
