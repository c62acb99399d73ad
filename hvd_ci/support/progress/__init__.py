"""Show progress on standard error, from any thread.

A terminal gets a live row for each cell, CI a folded group for each, and a pipe plain lines.
"""

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from hvd_ci.support.progress.folded import Buildkite, GitHubActions
from hvd_ci.support.progress.plain import Display, Row, stamped
from hvd_ci.support.redaction import redact

_printing = threading.Lock()
_current: Display | None = None


def _line_display() -> Display:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        return GitHubActions()
    return Buildkite() if os.environ.get("BUILDKITE") == "true" else Display()


def _best_display() -> Display:
    lines = _line_display()
    # A CI's log may be a terminal too, but it keeps every frame.
    on_ci = type(lines) is not Display or os.environ.get("CI", "") not in ("", "false", "0")
    if on_ci or not sys.stderr.isatty() or os.environ.get("TERM", "") in ("", "dumb", "unknown"):
        return lines
    from hvd_ci.support.progress.live import LiveRows

    return LiveRows()


@contextmanager
def _display() -> Iterator[Display]:
    with _printing:
        yield _current or _line_display()


@contextmanager
def following(cells: Iterable[str] = ()) -> Iterator[None]:
    """Show steps by cell until the block ends. Nothing else may use the terminal meanwhile."""
    global _current
    display, over = _best_display(), threading.Event()
    display.rows.update((cell, Row(cell)) for cell in cells)

    def tick() -> None:
        while not over.wait(display.tick_seconds):
            with _printing, suppress(OSError):
                if not over.is_set():
                    display.tick()

    try:
        with _printing:
            _current = display
            display.open()
        threading.Thread(target=tick, name="progress", daemon=True).start()
        yield
    finally:
        over.set()
        # After a hang-up there is no terminal to write to.
        with _printing, suppress(OSError):
            _current = None
            display.close()


def say(text: str) -> None:
    """Print a message that stays in view."""
    with _display() as display:
        display.show(redact(text))


def warn(text: str) -> None:
    say(f"warning: {text}")


def add(cell: str) -> None:
    """Follow a cell that was not known at the start."""
    with _display() as display:
        row = display.rows.get(cell)
        if not row or row.ended:
            display.rows[cell] = Row(cell)


def step(subject: str, text: str, failed: bool = False) -> None:
    """Show a cell's next step. A failure is never folded away or overwritten."""
    text = redact(text)
    with _display() as display:
        line = stamped(subject, text)
        if row := display.rows.get(subject):
            row.step, row.started = text, row.started or time.monotonic()
            display.step(row, line, failed)
        else:
            display.show(line)


def count(cell: str, counts: str) -> None:
    """Update the counts of tests in a cell's row."""
    with _display() as display:
        if row := display.rows.get(cell):
            row.counts = counts


def finish(cell: str, failed: bool, summary: str = "") -> None:
    """Close a cell's row or group. A pipe gets nothing, as its lines have said it all."""
    with _display() as display:
        if row := display.rows.get(cell):
            row.step, row.failed, row.ended = summary or row.step, failed, time.monotonic()
            display.finish(row)
