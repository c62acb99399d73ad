"""Lets a rank sleep until another has written to its journal. Each waiter has a named pipe."""

from __future__ import annotations

import contextlib
import os
import tempfile
import zlib
from pathlib import Path

from .protocol.job import Exchange
from .protocol.unmocked import real

_OPEN_FLAGS = os.O_RDWR | os.O_NONBLOCK
# The runner's files are written outside the container and ring no bell, so a waiter also looks.
_LOOK_SECONDS = 0.05


def _path(exchange: Exchange, rank: int, waiter: str) -> str:
    """Not in the exchange: it may lie in the project, and a pipe there breaks copying that."""
    launch = zlib.crc32(os.fsencode(exchange.folder))
    return str(Path(tempfile.gettempdir(), f"hvd-ci.{launch:x}.{rank}.{waiter}"))


def remove_doorbells(exchange: Exchange, rank: int) -> None:
    for waiter in ("worker", "supervisor"):
        with contextlib.suppress(OSError):
            Path(_path(exchange, rank, waiter)).unlink()


class Doorbell:
    def __init__(self, exchange: Exchange, ranks: int, rank: int, waiter: str) -> None:
        self._others = [_path(exchange, each, waiter) for each in range(ranks)]
        own = self._others.pop(rank)
        try:
            os.mkfifo(own, 0o600)
            self._heard = self.button = os.open(own, _OPEN_FLAGS)
        except OSError:  # Not every kind of mount can hold a pipe.
            self._heard, self.button = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    def ring_others(self) -> None:
        for path in self._others:
            # One that is not there yet will read the journal first, and a full one is ringing.
            with contextlib.suppress(OSError):
                pipe = real.open(path, _OPEN_FLAGS)
                try:
                    real.write(pipe, b".")
                finally:
                    real.close(pipe)

    def wait(self) -> None:
        if real.select([self._heard], [], [], _LOOK_SECONDS)[0]:
            with contextlib.suppress(BlockingIOError):
                real.read(self._heard, 4096)
