from pathlib import Path

import click

from hvd_ci.cli import options
from hvd_ci.support.errors import ExitCode


@click.command("render")
@options.selectors
@options.matrix_file
@click.option("--check", is_flag=True, help="Write nothing; fail if images/ is out of date.")
@options.as_json
def command(selectors: tuple[str, ...], matrix_file: Path, check: bool, as_json: bool) -> ExitCode:
    """Write Dockerfiles and compose.yaml into images/, for plain Compose.

    hvd-ci needs none of these files. Once they are there, `build` and `test` keep them current.
    Selectors say whose checkout or git ref to stage for `docker compose build`.

    \b
    Example:
      hvd-ci render --check
    """
    from hvd_ci.recipe.images import images_dir
    from hvd_ci.recipe.lock_cells import stage_all

    matrix, cells = options.load(matrix_file, selectors)
    if check:
        outdated, kept, gone = images_dir.differences(matrix), "outdated", "unneeded"
    else:
        outdated, kept, gone = images_dir.update(matrix), "written", "removed"
        stage_all(matrix, cells)
    files = [
        {"path": path, "status": gone if content is None else kept}
        for path, content in outdated.items()
    ]
    if as_json:
        options.print_json(files)
    else:
        images = matrix.images.relative_to(matrix.root)
        lines = (f"{file['status']:8}  {images}/{file['path']}" for file in files)
        click.echo("\n".join(lines) or f"{images}/ is up to date")
    images_dir.warn_of_hidden(matrix)
    if check and outdated:
        click.echo("Run `hvd-ci render`, and commit what it writes.", err=True)
        return ExitCode.FAILED
    return ExitCode.OK
