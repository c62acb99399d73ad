"""A line for each step, and the rows that richer displays draw from."""

import time
from dataclasses import dataclass

import click

_STARTED = time.monotonic()


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes:2}:{rest:02}"


def stamped(subject: str, text: str) -> str:
    return f"[{clock(time.monotonic() - _STARTED)}] {subject}: {text}"


@dataclass
class Row:
    """The progress of one cell."""

    cell: str
    step: str = "waiting"
    counts: str = ""
    started: float | None = None
    ended: float | None = None
    failed: bool = False

    @property
    def running(self) -> bool:
        return bool(self.started and not self.ended)

    @property
    def time(self) -> str:
        return clock((self.ended or time.monotonic()) - self.started) if self.started else ""


class Display:
    """Prints plain lines, and is the base of richer displays. One thread calls it at a time."""

    tick_seconds: float | None = None

    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}

    def show(self, text: str) -> None:
        """Print what must stay in view."""
        click.echo(text, err=True)

    def step(self, row: Row, line: str, failed: bool) -> None:
        self.show(line)

    def open(self) -> None:
        pass

    def tick(self) -> None:
        pass

    def finish(self, row: Row) -> None:
        pass

    def close(self) -> None:
        pass
