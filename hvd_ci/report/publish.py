"""Read results, write the outputs that were asked for, and give the verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from hvd_ci.report import document, github, pages, terminal
from hvd_ci.report.merged import to_junit
from hvd_ci.report.overview import Overview
from hvd_ci.results import records
from hvd_ci.results.collect import collect
from hvd_ci.results.expected import read_plan
from hvd_ci.results.model import Report, Snapshot
from hvd_ci.results.verdict import cells_of, judge
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput, ExitCode
from hvd_ci.support.files import write_atomically
from hvd_ci.support.text import one_line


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
        return [path for path in (self.folder and self.folder / name, chosen) if path]


def publish(
    results_dir: Path,
    *,
    base: Path | None,
    fail_on_new_skips: bool,
    as_json: bool,
    project: Path | None = None,
    shard: bool = False,
    base_as_read: tuple[Snapshot, ...] | None = None,
) -> ExitCode:
    """Report on a results folder, into that folder. The run may have replaced its own base."""
    (results_dir / records.CELLS).mkdir(parents=True, exist_ok=True)
    outputs = Outputs(results_dir, as_json=as_json, project=project)
    try:
        bases = [base] if base else []
        report = make_report(
            [results_dir], bases, None, fail_on_new_skips, shard=shard, before=base_as_read
        )
    except BadInput as error:
        # A mistyped base must not cost a long run its report.
        emit(make_report([results_dir], shard=shard), outputs)
        progress.say(f"error: {error}")
        return error.exit_code
    return emit(report, outputs)


def make_report(
    paths: Sequence[Path],
    base: Sequence[Path] = (),
    expect: Path | None = None,
    fail_on_new_skips: bool = False,
    *,
    shard: bool = False,
    before: tuple[Snapshot, ...] | None = None,
) -> Report:
    plan = read_plan(expect) if expect else None
    if base and before is None:
        before = read_base(base)
    if fail_on_new_skips and not base:
        progress.warn("--fail-on-new-skips has no --base to compare with")
    if fail_on_new_skips and before == ():
        raise BadInput(
            f"the base holds no results: {', '.join(map(str, base))}",
            "Give a report.json, a results folder or JUnit files, or leave out --base.",
        )
    if plan:
        # When every job has died, nothing has made the folder.
        paths = [path for path in paths if path.exists()]
    found = collect(paths)
    if before == ():
        found.notes.append("The base holds no results, so nothing is compared.")
    return judge(found, before or None, plan, fail_on_new_skips, shard=shard)


def read_base(paths: Sequence[Path]) -> tuple[Snapshot, ...]:
    saved = [path for path in paths if path.suffix.lower() == ".json" and path.is_file()]
    others = [path for path in paths if path not in saved]
    found = collect(others, finished=True)
    for problem in found.problems:
        progress.warn(one_line(f"in the base, {problem.subject} {problem.message}"))
    cells: dict[str, Snapshot] = {cell.name: cell for cell in cells_of(found)}
    if not found.cells:
        # A folder of outputs alone: its report.json knows more than its junit.xml.
        saved += filter(document.is_report, (path / records.REPORT_JSON for path in others))
    for path in saved:
        cells.update((cell.name, cell) for cell in document.read_snapshots(path))
    return tuple(cells.values())


def emit(report: Report, outputs: Outputs) -> ExitCode:
    overview = Overview(report)
    as_json = document.to_json(report) if outputs.as_json or outputs.folder else ""
    for path in outputs.files(records.REPORT_JSON):
        _write(path, as_json)
    for path in outputs.files(records.REPORT_JUNIT, outputs.junit):
        _write(path, to_junit(report))
    for path in outputs.files(records.REPORT_MARKDOWN, outputs.markdown):
        _write(path, pages.to_markdown(overview, outputs.project))
    html = outputs.files(records.REPORT_HTML, outputs.html)
    for path in html:
        _write(path, pages.to_html(overview, outputs.project))
    if outputs.github:
        github.append_summary(overview, outputs.project)
        for line in github.annotations(overview):
            click.echo(line, err=outputs.as_json)
    if outputs.as_json:
        click.echo(as_json, nl=False)
    else:
        terminal.print_report(overview, str(html[0]) if html else "")
    return ExitCode.OK if report.ok else ExitCode.FAILED


def _write(path: Path, content: str | bytes) -> None:
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):
            # Renaming over /dev/stdout or a pipe would replace it.
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            write_atomically(path, content)
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise BadInput(f"cannot write {path}: {error.strerror}", "Choose another path.") from error
