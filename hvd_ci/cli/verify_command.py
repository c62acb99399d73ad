from pathlib import Path

import click

from hvd_ci.cli import options
from hvd_ci.guest.frameworks import FRAMEWORKS
from hvd_ci.support.errors import BadInput, ExitCode


@click.command("verify")
@options.selectors
@click.option("--image", metavar="REF", help="Prove any container image, in place of cells.")
@click.option(
    "--python", metavar="PATH",
    help="Prove any environment, by its interpreter; with --image, the one in that image.",
)  # fmt: skip
@click.option(
    "--framework", "frameworks", multiple=True,
    type=click.Choice(list(FRAMEWORKS), case_sensitive=False),
    help="Require and run only this framework. May be repeated.",
)  # fmt: skip
@click.option(
    "--controller", "controllers", multiple=True,
    type=click.Choice(["gloo", "mpi"], case_sensitive=False),
    help="Require and run only this controller. May be repeated.",
)  # fmt: skip
@click.option(
    "--timeout", type=click.IntRange(1, 86_400), default=300, show_default=True, metavar="SECONDS",
    help="The time that each launch may take.",
)  # fmt: skip
@click.option(
    "--sbom", type=options.PATH, metavar="PATH",
    help="Write a CycloneDX file; for several cells, a folder of them.",
)  # fmt: skip
@options.matrix_file
@options.engine
@options.jobs
@options.locked
@options.as_json
def command(
    selectors: tuple[str, ...],
    image: str | None,
    python: str | None,
    frameworks: tuple[str, ...],
    controllers: tuple[str, ...],
    timeout: int,
    sbom: Path | None,
    matrix_file: Path,
    engine_name: str,
    jobs: int | None,
    locked: bool,
    as_json: bool,
) -> ExitCode:
    """Prove that Horovod works in cells, an image or an environment.

    \b
    Example:
      hvd-ci verify smoke --sbom smoke.cdx.json
      hvd-ci verify --image horovod/horovod:0.28.1
      hvd-ci verify --python .venv/bin/python --framework torch
    """
    from hvd_ci.cli import verify_targets
    from hvd_ci.engines.choose import choose_engine
    from hvd_ci.verify.prove import ProofOptions
    from hvd_ci.verify.sbom import write_sboms

    if selectors and (image is not None or python is not None):
        raise BadInput("a selector cannot go with --image or --python", "Give one or the other.")
    if "" in (image, python):
        raise BadInput("--image or --python is empty", "Is a shell variable unset?")
    proof_options = ProofOptions(frameworks, controllers, jobs, timeout)
    if image:
        verdicts = [verify_targets.prove_image(image, python, proof_options, engine_name)]
    elif python:
        verdicts = [verify_targets.prove_environment(python, proof_options)]
    else:
        matrix, cells = options.load(matrix_file, selectors)
        engine = choose_engine(engine_name)
        verdicts = verify_targets.prove_cells(matrix, cells, engine, locked, proof_options)

    if as_json:
        options.print_json([verdict.to_json() for verdict in verdicts])
    else:
        click.echo("\n\n".join(verdict.to_text() for verdict in verdicts))
    if sbom:
        write_sboms(verdicts, sbom)
    codes = (verdict.exit_code for verdict in verdicts if not (verdict.ok or verdict.allow_failure))
    return min(codes, default=ExitCode.OK)
