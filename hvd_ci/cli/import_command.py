from pathlib import Path

import click

from hvd_ci.support import progress


@click.command("import")
@click.argument("compose", type=click.Path(path_type=Path))
@click.option(
    "--pypi-torch",
    is_flag=True,
    help="Drop torch's local parts, such as +cpu, where PyTorch's index is out of reach.",
)
@click.option("--horovod", metavar="RELEASE", help="Use this release in place of the checkout.")
def command(compose: Path, pypi_torch: bool, horovod: str | None) -> None:
    """Print a matrix for Horovod's docker-compose.test.yml.

    What cannot be carried over is listed on standard error.

    \b
    Example:
      hvd-ci import docker-compose.test.yml > matrix.yaml
    """
    from hvd_ci.importer.convert import import_compose

    imported = import_compose(compose, pypi_torch=pypi_torch, horovod=horovod)
    click.echo(imported.text, nl=False)
    for remark in imported.remarks:
        progress.say(remark)
