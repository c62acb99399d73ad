"""Read results, write the outputs that were asked for, and give the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from hvd_ci.report import github, json_report, pages, terminal
from hvd_ci.report.base_run import Base, keep_base, next_base, read_base
from hvd_ci.report.junit import to_junit
from hvd_ci.report.overview import Overview
from hvd_ci.results import ownership, records
from hvd_ci.results.collect import Collection, collect
from hvd_ci.results.expected import ExpectedJobs, read_plan
from hvd_ci.results.model import Report
from hvd_ci.results.verdict import judge
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput, ExitCode
from hvd_ci.support.files import write_atomically


@dataclass(frozen=True)
class Outputs:
    # Gets all four files.
    folder: Path | None = None
    markdown: Path | None = None
    html: Path | None = None
    junit: Path | None = None
    github: bool = False
    as_json: bool = False
    # The folder whose templates/ overrides ours.
    project: Path | None = None

    def files(self, name: str, chosen: Path | None = None) -> list[Path]:
        """Return where the file `name` goes: into the folder, and to the path that was chosen."""
        return [path for path in (self.folder and self.folder / name, chosen) if path]


def report_on(
    paths: Sequence[Path],
    base_paths: Sequence[Path],
    expect: Path | None,
    fail_on_new_skips: bool,
    outputs: Outputs,
) -> ExitCode:
    """Judge the results at `paths` and write the outputs, as `hvd-ci report` does."""
    folder = outputs.folder
    if folder:
        ownership.require_room_for_reports(folder, outputs.project)
    plan = read_plan(expect) if expect else None
    base = base_to_compare(base_paths, fail_on_new_skips)
    # When every job has died, nothing has made the folder.
    collection = collect([path for path in paths if path.exists() or not plan])
    report = make_report(collection, base, plan, fail_on_new_skips)
    if folder:
        _renew_base(folder, collection, report, base)
    return emit(report, outputs)


def base_to_compare(paths: Sequence[Path], fail_on_new_skips: bool) -> Base | None:
    if not paths:
        if fail_on_new_skips:
            progress.warn("--fail-on-new-skips has no --base to compare with")
        return None
    base = read_base(paths)
    for warning in base.warnings:
        progress.warn(warning)
    if fail_on_new_skips and not base.cells:
        raise BadInput(
            f"the base holds no results: {', '.join(map(str, paths))}",
            "Give a report.json, a results folder or JUnit files, or leave out --base.",
        )
    return base


def make_report(
    collection: Collection,
    base: Base | None,
    plan: ExpectedJobs | None = None,
    fail_on_new_skips: bool = False,
    *,
    part: bool = False,
) -> Report:
    if base and not base.cells:
        collection.notes.append("The base holds no results, so nothing is compared.")
    return judge(collection, (base and base.cells) or None, plan, fail_on_new_skips, part=part)


def _renew_base(folder: Path, collection: Collection, report: Report, base: Base | None) -> None:
    """Update the base in `folder`. A report on the run that lies there is no new run."""
    kept = ownership.is_own_file(folder / records.KEPT_BASE)
    places = (place.resolve() for _, place in collection.cells)
    if any(place.is_relative_to(folder.resolve()) for place in places):
        if not kept:
            keep_base(folder, next_base(report, Base, base))
    elif not ownership.own_cells(folder):
        last = folder / (records.KEPT_BASE if kept else records.REPORT_JSON)
        paths = [last] if ownership.is_own_file(last) else []
        keep_base(folder, next_base(report, lambda: read_base(paths), base))


def emit(report: Report, outputs: Outputs) -> ExitCode:
    """Write the files, print the report, and return the exit code."""
    overview = Overview(report)
    write_files(overview, outputs)
    if outputs.github:
        github.append_summary(overview, outputs.project)
        for line in github.annotations(overview):
            click.echo(line, err=outputs.as_json)
    if outputs.as_json:
        click.echo(json_report.to_json(report), nl=False)
    else:
        html = outputs.files(records.REPORT_HTML, outputs.html)
        terminal.print_report(overview, str(html[0]) if html else "")
    return ExitCode.OK if report.ok else ExitCode.FAILED


def write_files(overview: Overview, outputs: Outputs) -> None:
    for path in outputs.files(records.REPORT_JSON):
        _write(path, json_report.to_json(overview.report))
    for path in outputs.files(records.REPORT_JUNIT, outputs.junit):
        _write(path, to_junit(overview.report))
    for name, chosen, render in (
        (records.REPORT_MARKDOWN, outputs.markdown, pages.to_markdown),
        (records.REPORT_HTML, outputs.html, pages.to_html),
    ):
        for path in outputs.files(name, chosen):
            mark = ownership.PAGE_MARK if path.name == name else ""
            _write(path, render(overview, outputs.project) + mark)
    if outputs.folder:
        ownership.ignore_in_git(outputs.folder)


def _write(path: Path, content: str | bytes) -> None:
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):
            # Renaming over /dev/stdout or a pipe would replace it.
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            write_atomically(path, content)
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise BadInput(f"cannot write {path}: {error.strerror}", "Choose another path.") from error
