"""The report in a terminal. Lists are cut short here; the files hold everything."""

import os
import shutil
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import click

from hvd_ci.report.overview import CellRow, ChangeGroup, Overview, cell_line
from hvd_ci.results.model import Failure, Occurrence, Problem, ReportedUnit
from hvd_ci.support.text import first_few, gist, one_line, printable

_ENTRIES = 15
_TESTS = 5
_PARAGRAPH = 1000
_STATES = {
    "passed": ("ok", "green"),
    "partial": ("part", "yellow"),
    "failed": ("FAIL", "red"),
    "allowed": ("allow", "yellow"),
    "not-run": ("--", "yellow"),
}
_CHANGE_COLOURS = {"newly failed": "red", "fixed": "green"}


def print_report(overview: Overview, footer: str = "") -> None:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    colour = colour and os.environ.get("TERM") != "dumb"
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 60), 120)
    encoding = sys.stdout.encoding or "utf-8"
    text = render(overview, width, footer).encode(encoding, "backslashreplace").decode(encoding)
    click.echo(text, color=colour)


def render(overview: Overview, width: int, footer: str = "") -> str:
    """Return the report with colour codes, which `click.unstyle` removes."""
    sections = ["\n".join(lines) for lines in _Renderer(overview, width).sections(footer)]
    text = "\n\n".join(filter(None, sections))
    # GitHub's runner obeys this marker anywhere in a log line.
    return text.replace("##[", "## [")


class _Renderer:
    def __init__(self, overview: Overview, width: int) -> None:
        self.overview = overview
        self.report = overview.report
        self.width = width

    def sections(self, footer: str) -> Iterator[Iterator[str]]:
        report, overview = self.report, self.overview
        yield self.cells()
        reused = _heading(f"Reused ({len(report.reused):,})", ": not run again, as nothing changed")
        yield self.section(reused, map(self.reused, report.reused))
        yield self.section(_heading("Problems"), map(self.problem, overview.problems))
        failed = _heading(f"Failed tests ({len(report.failures):,})")
        yield self.section(failed, map(self.failure, _group_alike(report.failures)))
        patterns = (self.wrap(overview.sentence(pattern), "  - ") for pattern in report.patterns)
        yield self.section(_heading("What the failures have in common"), patterns)
        flaky = _heading(f"Flaky ({len(report.flaky):,})", ": failed, then passed on a retry")
        yield self.section(flaky, map(self.flaky, report.flaky))
        yield self.changes()
        yield self.section(_heading("Warnings"), map(self.warning, overview.warnings))
        yield self.section("", (self.wrap(note, "note: ") for note in report.notes), indent=6)
        yield self.verdict(footer)

    def section(self, title: str, items: Iterable[Iterator[str]], indent: int = 2) -> Iterator[str]:
        """Yield the title, the lines of the first items and a count of the rest, if any."""
        entries = list(items)
        if entries and title:
            yield title
        for lines in entries[:_ENTRIES]:
            yield from lines
        yield from self.more(entries, _ENTRIES, indent)

    def wrap(
        self, text: object, lead: str = "", colour: str | None = None, limit: int = 600
    ) -> Iterator[str]:
        lines = textwrap.wrap(
            one_line(text, limit), max(self.width - len(lead), 20), break_on_hyphens=False,
            break_long_words=False,
        )  # fmt: skip
        for number, line in enumerate(lines):
            # GitHub's runner also obeys a line that starts with two colons.
            shown = "\\" + line if line.startswith("::") else line
            start = " " * len(lead) if number else lead
            yield _dim(start) + (click.style(shown, fg=colour) if colour else shown)

    def paragraphs(self, text: str, lead: str) -> Iterator[str]:
        """Wrap each line by itself, since a build has one for each check that failed."""
        lines = [line for line in text.split("\n") if line.strip()]
        for number, line in enumerate(lines[:_ENTRIES]):
            yield from self.wrap(line, " " * len(lead) if number else lead, limit=_PARAGRAPH)
        yield from self.more(lines, _ENTRIES, len(lead))

    def more(self, items: Sequence[object], shown: int, indent: int = 2) -> Iterator[str]:
        if len(items) > shown:
            yield " " * indent + _dim(f"and {len(items) - shown:,} more")

    def cells(self) -> Iterator[str]:
        rows = self.overview.rows
        if not any(row.cell.name for row in rows):
            return
        if reference := self.overview.reference:
            yield _heading("Cells", ", by how they differ from the reference")
            yield _dim(one_line(reference.name))
        titles = ("passed", "skipped", "failed")
        room = min(max(len(row.label) for row in rows), self.width - 31)
        yield " " * (7 + room) + _dim("".join(title.rjust(8) for title in titles))
        for row in rows:
            yield from self.row(row, room)

    def row(self, row: CellRow, room: int) -> Iterator[str]:
        word, colour = _STATES[row.state]
        tests = row.cell.tests
        numbers = ((tests.passed, "green"), (tests.skipped, "yellow"), (tests.bad, "red"))
        figures = "".join(
            click.style(f"{number:8,}", fg=tint) if number else _dim("-".rjust(8))
            for number, tint in numbers
        )
        first, *rest = textwrap.wrap(one_line(row.label), room) or [""]
        yield f" {click.style(word.ljust(5), fg=colour, bold=True)} {first.ljust(room)}{figures}"
        for line in rest:
            yield from self.wrap(line, " " * 7)
        yield from self.wrap("; ".join(row.remarks), " " * 9, "cyan")

    def advice(self, item: Problem | Occurrence, log: object) -> Iterator[str]:
        yield from self.wrap(item.cause or "", "    cause  ")
        yield from self.paragraphs(item.remedy or "", "    remedy ")
        if not item.remedy:
            yield from self.wrap(cell_line(item) or "", "    cell   ")
        if log:
            yield _verbatim("    log    ", log)
        if item.reproduce:
            yield _verbatim("    rerun  ", item.reproduce)

    def problem(self, alike: Sequence[Problem]) -> Iterator[str]:
        first = alike[0]
        title = self.overview.problem_title(alike)
        yield from self.wrap(title, "  ", "yellow" if first.allowed else "red")
        cells = dict.fromkeys(problem.cell for problem in alike)
        yield from self.wrap(self.overview.places(cells), "    in     ")
        yield from self.paragraphs(first.message, "    why    ")
        yield from self.advice(first, first.log)

    def failure(self, alike: Sequence[Failure]) -> Iterator[str]:
        first = alike[0].occurrences[0]
        suffix, colour = (" (allowed)", "yellow") if first.allowed else ("", "red")
        locations = [failure.occurrences[0].location for failure in alike[:_TESTS]]
        for at, location in enumerate(locations):
            yield from self.wrap(f"{alike[at].test}{suffix}", "  ", colour)
            if location and locations[at + 1 : at + 2] != [location]:
                yield _verbatim("    at     ", location)
        yield from self.more(alike, _TESTS)
        yield from self.wrap(self.overview.where(first), "    in     ")
        yield from self.wrap(self.overview.places(alike[0].cells[1:]), "    also   ")
        units = dict.fromkeys(seen.unit.title for seen in alike[0].occurrences if seen.unit.record)
        others = [title for title in units if title != first.unit.title]
        yield from self.wrap(first_few(others, 3), "    also   ")
        yield from self.wrap(gist(first.run.message), "    why    ")
        for number, line in enumerate(first.output):
            # Behind a bar, where no CI runner takes it for a command.
            yield _dim(("" if number else "output").rjust(10) + " | ") + line
        yield from self.advice(first, first.unit.log)

    def flaky(self, failure: Failure) -> Iterator[str]:
        return self.wrap(f"{failure.test} {self.overview.places(failure.cells)}", "  ")

    def reused(self, unit: ReportedUnit) -> Iterator[str]:
        text = f"{unit.title} {self.overview.places([unit.cell])}"
        return self.wrap(text, f"  {one_line(self.overview.when(unit))}  ")

    def changes(self) -> Iterator[str]:
        comparison = self.report.comparison
        if comparison is None:
            return
        yield _heading("Since the base")
        for title, groups in self.overview.changes.items():
            heading = f"{title.capitalize()} ({self.overview.change_counts[title]:,})"
            heading = "  " + click.style(
                heading, fg=_CHANGE_COLOURS.get(title, "yellow"), bold=True
            )
            yield from self.section(heading, map(self.group, groups), indent=4)
        if not self.overview.changes:
            yield "  No test newly fails, is newly skipped, is removed or is fixed."
            yield from self.versions(self.overview.versions(comparison.pairs), "  changed ")
        yield from self.wrap(self.overview.places(comparison.new_cells), "  new cells  ")
        yield from self.wrap(self.overview.places(comparison.gone_cells), "  cells gone ")

    def group(self, group: ChangeGroup) -> Iterator[str]:
        if group.reason or any(group.cells):
            yield from self.wrap(self.overview.group_title(group), "    ")
        yield from self.versions(group.versions, "      changed ")
        for test in group.tests[:_TESTS]:
            yield from self.wrap(test, "      - ")
        yield from self.more(group.tests, _TESTS, 6)

    def versions(self, versions: Sequence[str], lead: str) -> Iterator[str]:
        return self.wrap(first_few(versions, 6), lead, "cyan")

    def warning(self, warning: str) -> Iterator[str]:
        yield from self.wrap(warning, "  ", "yellow", limit=2 * _PARAGRAPH)
        yield from self.wrap(self.overview.places(self.overview.warnings[warning]), "    in     ")

    def verdict(self, footer: str) -> Iterator[str]:
        report, overview = self.report, self.overview
        yield _dim("tests  ") + f"{report.tests.total:,}: {report.tests}"
        yield _dim("runs   ") + f"{report.runs.total:,}: {report.runs}"
        if footer:
            yield _dim("report ") + printable(footer)
        _, colour = _STATES[overview.state]
        text = ": ".join(filter(None, (overview.verdict.upper(), overview.headline)))
        # Break between the reasons, not inside one.
        joined = text.replace(" ", "\0").replace(",\0", ", ")
        for line in textwrap.wrap(joined, self.width, subsequent_indent=" " * 8):
            yield click.style(line.replace("\0", " "), fg=colour, bold=True)


def _group_alike(failures: Sequence[Failure]) -> list[list[Failure]]:
    """Group the tests that fail with one message in the same places."""
    groups: dict[object, list[Failure]] = defaultdict(list)
    for failure in failures:
        first = failure.occurrences[0]
        units = tuple(seen.unit.title for seen in failure.occurrences)
        key = (gist(first.run.message), units, first.ranks, failure.cells)
        groups[key].append(failure)
    return list(groups.values())


def _verbatim(lead: str, text: object) -> str:
    """Return a line that is not wrapped, so that it can be copied."""
    return _dim(lead) + printable(text).replace("\n", "\\n")


def _heading(title: str, aside: str = "") -> str:
    return click.style(title, bold=True) + _dim(aside)


def _dim(text: str) -> str:
    return click.style(text, dim=True) if text.strip() else text
