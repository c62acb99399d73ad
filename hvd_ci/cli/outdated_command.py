import textwrap
from pathlib import Path

import click

from hvd_ci.cli import options
from hvd_ci.support.text import plural


@click.command("outdated")
@options.selectors
@options.matrix_file
@click.option("--axis", "axes", multiple=True, help="Only this axis; may be repeated.")
@click.option("--all", "every", is_flag=True, help="Every release, not the last of each series.")
@options.engine
@options.as_json
def command(
    selectors: tuple[str, ...],
    matrix_file: Path,
    axes: tuple[str, ...],
    every: bool,
    engine_name: str,
    as_json: bool,
) -> None:
    """List newer releases, whether they resolve in each cell, and what the rules say.

    \b
    Example:
      hvd-ci outdated smoke --axis torch
    """
    from hvd_ci.engines.choose import choose_engine
    from hvd_ci.upgrade.axis import axis_named
    from hvd_ci.upgrade.outdated import NewerRelease, OutOfReach, ReleaseFinder, unpinned_axes

    matrix, cells = options.load(matrix_file, selectors)
    wanted = [axis_named(matrix, axis) for axis in axes]
    # Only a cell with `existing` needs an engine, to see what is there.
    finder = ReleaseFinder(matrix, lambda base: choose_engine(engine_name).inspect_python(base))
    if as_json:
        found = (each for cell in cells for each in finder.newer(cell, wanted, every))
        options.print_json([vars(each) for each in found if isinstance(each, NewerRelease)])
        return
    for cell in cells:
        click.echo(cell.name)
        shown = set()
        out_of_reach = []
        for newer in finder.newer(cell, wanted, every):
            if isinstance(newer, OutOfReach):
                out_of_reach.append(newer)
                continue
            state = "refused" if newer.refused else "resolves" if newer.resolves else "no"
            detail = textwrap.shorten(newer.detail, 240)
            move = f"{newer.axis} {newer.current} -> {newer.version}"
            click.echo(f"  {move:32} {state:9} {detail}".rstrip())
            for note in (note for note in newer.notes if note not in shown):
                click.echo(f"      from here: {note}")
            shown.update([move, *newer.notes])
        if not shown:
            click.echo("  nothing newer")
        for each in out_of_reach:
            count = f"{plural(len(each.versions), 'newer release')} of {each.axis}"
            click.echo(f"  not built for Python {each.python} here, and so left out: {count}")
        if unpinned := unpinned_axes(cell, wanted):
            named = ", ".join(f"{axis} ({value})" for axis, value in unpinned.items())
            click.echo(f"  not pinned to a release, and so left out: {named}")
