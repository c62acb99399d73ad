from pathlib import Path

import click

from hvd_ci.cli import options


@click.command("clean")
@options.matrix_file
@options.engine
@click.option(
    "--all", "everything", is_flag=True, help="Also this matrix's images, and all caches."
)
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@options.as_json
def command(
    matrix_file: Path, engine_name: str, everything: bool, dry_run: bool, as_json: bool
) -> None:
    """Remove the images and extensions that the matrix no longer needs.

    \b
    Example:
      hvd-ci clean --dry-run
    """
    from hvd_ci.build.clean import clean
    from hvd_ci.engines.choose import choose_engine

    matrix, _ = options.load(matrix_file, ())
    removed = clean(matrix, choose_engine(engine_name), everything, dry_run)
    if as_json:
        options.print_json(removed)
    else:
        verb = "would remove" if dry_run else "removed"
        click.echo("\n".join(f"{verb} {what}" for what in removed) or "nothing to remove")
