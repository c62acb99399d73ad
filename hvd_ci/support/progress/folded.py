"""A folded group for each cell in a CI's log.

Groups cannot overlap, and cells do. So a cell's lines are held back until it ends.
"""

import re
from abc import ABC, abstractmethod

import click

from hvd_ci.support.progress.plain import Display, Row, stamped
from hvd_ci.support.text import one_line, printable

# What either CI obeys at the start of a line. GitHub also obeys `##[` anywhere.
_COMMAND = re.compile(r"^(?=[^\S\n]*::|(?:---|\+\+\+|~~~|\^\^\^)(?:\s|$))", re.MULTILINE)


def _escape_commands(text: str) -> str:
    """Keep text from acting as a command to GitHub Actions or Buildkite."""
    return _COMMAND.sub("| ", printable(text)).replace("##[", "## [")


class _Folded(Display, ABC):
    tick_seconds = 30.0

    def __init__(self) -> None:
        super().__init__()
        self._held: dict[str, list[str]] = {}

    @abstractmethod
    def _group(self, title: str, lines: str, failed: bool) -> str: ...

    def show(self, text: str) -> None:
        super().show(_escape_commands(text))

    def step(self, row: Row, line: str, failed: bool) -> None:
        if failed or row.ended:
            self.show(line)
        if not row.ended:
            # A failure's details have just been shown.
            self._held.setdefault(row.cell, []).append(line.partition("\n")[0] if failed else line)

    def tick(self) -> None:
        for row in self.rows.values():
            if row.running:
                counts = f" ({row.counts})" if row.counts else ""
                self.show(stamped(row.cell, f"still at work{counts}: {one_line(row.step)}"))

    def finish(self, row: Row) -> None:
        self._release(row, "FAILED" if row.failed else "done")

    def close(self) -> None:
        for cell in list(self._held):
            self._release(self.rows[cell], "unfinished")

    def _release(self, row: Row, state: str) -> None:
        if lines := self._held.pop(row.cell, None):
            title = f"{row.cell}: {state} after {row.time.strip()}"
            title = one_line(f"{title}, {row.counts}" if row.counts else title)
            body = _escape_commands("\n".join(lines))
            click.echo(self._group(_escape_commands(title), body, row.failed), err=True)


class GitHubActions(_Folded):
    def _group(self, title: str, lines: str, failed: bool) -> str:
        return f"::group::{title.replace('%', '%25')}\n{lines}\n::endgroup::"


class Buildkite(_Folded):
    """Buildkite's groups. They have no end, so what follows one needs an open group of its own."""

    _in_group = False

    def _group(self, title: str, lines: str, failed: bool) -> str:
        self._in_group = True
        return f"{'+++' if failed else '---'} {title}\n{lines}"

    def _leave_group(self) -> None:
        if self._in_group:
            self._in_group = False
            click.echo("+++ hvd-ci", err=True)

    def show(self, text: str) -> None:
        self._leave_group()
        super().show(text)

    def close(self) -> None:
        super().close()
        self._leave_group()
