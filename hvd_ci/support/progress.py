"""One line on standard error for each thing that starts or ends, from any thread."""

import threading
import time

import click

_STARTED = time.monotonic()
_printing = threading.Lock()


def say(text: str) -> None:
    with _printing:
        click.echo(text, err=True)


def step(subject: str, text: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - _STARTED), 60)
    say(f"[{minutes:2}:{seconds:02}] {subject}: {text}")


def warn(text: str) -> None:
    say(f"warning: {text}")
