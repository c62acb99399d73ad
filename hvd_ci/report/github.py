"""A step's summary and annotations on GitHub Actions, within its limits."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from hvd_ci.report.overview import Overview, advice_lines
from hvd_ci.report.pages import SUMMARY_BYTES, to_markdown
from hvd_ci.results.model import PROBLEM_WORDS
from hvd_ci.support import progress
from hvd_ci.support.text import first_few, one_line, plural, printable, shorten

# GitHub shows this many of each level for a step, and drops the rest in silence.
PER_LEVEL = 10


def append_summary(overview: Overview, project: Path | None) -> None:
    name = os.environ.get("GITHUB_STEP_SUMMARY")
    if not name:
        progress.warn("GITHUB_STEP_SUMMARY is not set, so no summary is written")
        return
    with Path(name).open("ab") as summary:
        gap = b"\n\n" if summary.tell() else b""
        room = SUMMARY_BYTES - summary.tell() - len(gap)
        if room > 0:
            summary.write(gap + to_markdown(overview, project, room).encode())
        else:
            progress.warn("the step's summary is already full")


def annotations(overview: Overview) -> Iterator[str]:
    levels: dict[str, list[tuple[str, dict[str, str]]]] = {"error": [], "warning": []}
    for allowed, message, properties in _findings(overview):
        levels["warning" if allowed else "error"].append((message, properties))
    for level, entries in levels.items():
        if len(entries) > PER_LEVEL:
            rest = f"{len(entries) - PER_LEVEL + 1:,} more are in the summary."
            entries[PER_LEVEL - 1 :] = [(rest, {"title": "hvd-ci"})]
        for message, properties in entries:
            listed = ",".join(f"{key}={_escape_property(text)}" for key, text in properties.items())
            yield f"::{level} {listed}::{_escape_data(shorten(message, 3000))}"
    if fixed := overview.report.comparison and overview.report.comparison.fixed:
        tests = first_few([str(change.test) for change in fixed], PER_LEVEL, "\n")
        title = f"{plural(len(fixed), 'test')} fixed"
        yield f"::notice title={_escape_property(title)}::{_escape_data(shorten(tests, 3000))}"


def _findings(overview: Overview) -> Iterator[tuple[bool, str, dict[str, str]]]:
    """Yield each annotation as (whether it is only a warning, message, properties)."""
    report = overview.report
    for alike in overview.problems:
        first = alike[0]
        cells = dict.fromkeys(problem.cell for problem in alike)
        message = _lines(first.message, *cells, *advice_lines(first))
        yield first.allowed, message, {"title": f"{first.subject}: {PROBLEM_WORDS[first.kind]}"}
    for failure in report.failures:
        occurrence = failure.occurrences[0]
        properties = {"title": str(failure.test)}
        # GitHub takes it from the top of the repository.
        file = PurePosixPath(occurrence.run.file)
        if file.name and not file.is_absolute() and ".." not in file.parts:
            properties["file"] = str(file)
            if occurrence.run.line:
                properties["line"] = str(occurrence.run.line)
        message = _lines(occurrence.run.message, *failure.cells, *advice_lines(occurrence))
        yield failure.allowed, message or "failed", properties
    for group in overview.changes.get("newly skipped", ()):
        message = _lines(group.reason, *group.cells, ", ".join(group.versions))
        title = f"{plural(len(group.tests), 'test')} newly skipped"
        yield not report.skips_fail, message, {"title": title}
    for warning, warned in overview.warnings.items():
        yield True, _lines(warning, *warned), {"title": "Verified with a warning"}
    for cell in report.cells:
        if cell.gpu_unused:
            yield True, cell.name, {"title": "Nothing ran on a GPU"}
    for failure in report.flaky:
        yield True, failure.occurrences[0].run.message, {"title": f"Flaky: {failure.test}"}


def _lines(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))


def _escape_data(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")


def _escape_property(text: str) -> str:
    return _escape_data(one_line(text, 250)).replace(":", "%3A").replace(",", "%2C")
