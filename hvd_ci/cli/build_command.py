from __future__ import annotations

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hvd_ci.cli import options
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput, ExitCode
from hvd_ci.support.text import first_few, plural

if TYPE_CHECKING:
    from hvd_ci.build.dry_run import Preview
    from hvd_ci.build.result import BuildResult

_REASONS_SHOWN = 6


@click.command("build")
@options.selectors
@options.matrix_file
@options.engine
@options.jobs
@options.locked
@click.option("--push", is_flag=True, help="Push each verified image to the matrix's registry.")
@click.option("--rebuild", is_flag=True, help="Build again, using nothing stored.")
@click.option("--dry-run", is_flag=True, help="Say what would be rebuilt, and why.")
@options.as_json
def command(
    selectors: tuple[str, ...],
    matrix_file: Path,
    engine_name: str,
    jobs: int | None,
    locked: bool,
    push: bool,
    rebuild: bool,
    dry_run: bool,
    as_json: bool,
) -> ExitCode:
    """Build and verify images, locking where needed.

    \b
    Example:
      hvd-ci build smoke controller=openmpi
    """
    from hvd_ci.build.cell_builder import CellBuilder
    from hvd_ci.build.dry_run import preview
    from hvd_ci.build.result import BuildOptions, exit_code
    from hvd_ci.engines.choose import choose_engine
    from hvd_ci.verify.recorded import warnings_of

    if rebuild and os.environ.get("HVD_CI_DIGESTS"):
        raise BadInput(
            "--rebuild pulls nothing, and with HVD_CI_DIGESTS set nothing is built",
            "Unset HVD_CI_DIGESTS, or leave out --rebuild.",
        )
    matrix, cells = options.load(matrix_file, selectors)
    engine = choose_engine(engine_name)
    if dry_run:
        return _show_previews(preview(matrix, cells, engine, locked, rebuild), as_json)

    builder = CellBuilder(matrix, engine, BuildOptions(locked, jobs, push, rebuild))
    by_name = {}
    with progress.following(c.name for c in cells), closing(builder.build_all(cells)) as building:
        for result in building:
            by_name[result.cell.name] = result
            # Reading the warnings takes a launch, so a cached image is spared that.
            if result.status == "built" and result.image:
                for warning in warnings_of(engine, result.image, result.cell):
                    progress.warn(f"{result.cell.name}: {warning}")
            progress.finish(result.cell.name, result.status == "failed")
    results = [by_name[cell.name] for cell in cells]
    if as_json:
        options.print_json([_as_json(result) for result in results])
    else:
        for result in results:
            allowed = "(allowed to fail)" if result.cell.allow_failure else ""
            where = result.digest or result.image or allowed
            click.echo(f"{result.status:6}  {result.cell.name}  {where}".rstrip())
    return exit_code(results)


def _as_json(result: BuildResult) -> dict[str, object]:
    return {
        "name": result.cell.name,
        "status": result.status,
        "image": result.image,
        "compiled": list(result.compiled),
        "compiler_calls": result.compiler_calls,
        "seconds": round(result.seconds, 1),
        "key": result.key,
        "digest": result.digest,
        "error": result.error.message if result.error else None,
        "cause": result.cause,
        "remedy": (result.error.remedy or None) if result.error else None,
        "log": str(result.log) if result.log else None,
    }


def _show_previews(previews: list[Preview], as_json: bool) -> ExitCode:
    if as_json:
        options.print_json([{**vars(p), "compiled": list(p.compiles)} for p in previews])
    else:
        for preview in previews:
            click.echo(f"{preview.status:11}  {preview.name}")
            if preview.why:
                click.echo(f"  because: {first_few(preview.why, _REASONS_SHOWN)}")
            if preview.followed:
                click.echo(f"  and with that: {plural(len(preview.followed), 'package')} changed")
            for framework, why in preview.compiles.items():
                click.echo(f"  compiles {framework}: {first_few(why, _REASONS_SHOWN)}")
    return min((p.exit_code for p in previews if p.exit_code), default=ExitCode.OK)
