"""The folder through which the runner hands jobs to a fork server."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Iterator

from .job import Exchange

# Why a job gives up that has only shown its server under which variables to preload.
LEARNING = "its server had yet to preload its imports"


class Queue:
    def __init__(self, folder: Path) -> None:
        self.own = Exchange(folder)
        # The runner adds a byte when the next job's exchange is ready.
        self.tickets = folder / "tickets"
        # How the variables had changed when a job came to import what is to be preloaded.
        self.variables = folder / "variables.json"
        # The module after whose import the server could not fork, and why.
        self.unsafe = folder / "unsafe.json"

    def exchange(self, number: int) -> Exchange:
        return Exchange(self.own.folder / str(number))


def pauses() -> Iterator[float]:
    """Yield the seconds to sleep between polls, which cost a hundredth of the wait so far.

    Both sides poll, since not every kind of mount carries a pipe or an event.
    """
    started = time.monotonic()
    while True:
        yield min(0.002 + (time.monotonic() - started) / 100, 0.1)
