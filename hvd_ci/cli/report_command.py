from pathlib import Path

import click

from hvd_ci.cli import options
from hvd_ci.cli.options import FILE, FOLDER, PATH
from hvd_ci.support.errors import ExitCode


@click.command("report")
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="PATH...")
@click.option(
    "--base", multiple=True, type=PATH,
    help="An earlier run to compare with: the same kinds of path, or a report.json.",
)  # fmt: skip
@click.option("--fail-on-new-skips", is_flag=True, help="Fail if a test is newly skipped.")
@click.option("--expect", type=FILE, help="A plan; a job or cell of it with no results fails.")
@click.option(
    "--results", type=FOLDER,
    help="Write report.json, report.md, report.html and junit.xml here.",
)  # fmt: skip
@click.option("--markdown", type=FILE, help="Write Markdown.")
@click.option("--html", type=FILE, help="Write one self-contained page.")
@click.option("--junit", type=FILE, help="Write merged JUnit.")
@click.option("--github", is_flag=True, help="Write a GitHub step's summary and annotations.")
@options.matrix_file
@options.as_json
def command(
    paths: tuple[Path, ...],
    base: tuple[Path, ...],
    fail_on_new_skips: bool,
    expect: Path | None,
    results: Path | None,
    markdown: Path | None,
    html: Path | None,
    junit: Path | None,
    github: bool,
    matrix_file: Path,
    as_json: bool,
) -> ExitCode:
    """Merge JUnit files and results folders, and say what changed.

    No matrix is needed; a templates/ folder beside one overrides the report's templates.

    \b
    Example:
      hvd-ci report results --base last-week/report.json --html report.html
    """
    from hvd_ci.report.publish import Outputs, report_on

    project = matrix_file.absolute().parent if matrix_file.is_file() else None
    outputs = Outputs(results, markdown, html, junit, github, as_json, project)
    return report_on(paths, base, expect, fail_on_new_skips, outputs)
