"""pytest captures into nameless files, which would take a crash's last words with them."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

import pytest

from ..protocol.job import Exchange
from ..protocol.unmocked import real


class NamedCapture:
    def __init__(self, exchange: Exchange, rank: int) -> None:
        self._names = {1: exchange.output(rank, 0), 2: exchange.output(rank, 1)}
        self._uncaptured = {stream: os.fstat(stream) for stream in self._names}

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        """pytest has just begun to capture, and no conftest has run."""
        for stream, name in self._names.items():
            if not os.path.samestat(os.fstat(stream), self._uncaptured[stream]):
                _move(stream, name)


def _move(stream: int, name: Path) -> None:
    """Point every descriptor of the stream's file, and so pytest's own, at a named file."""
    nameless = os.fstat(stream)
    with name.open("w+b", buffering=0) as named:
        named.write(real.read_from(stream))
        for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
            with contextlib.suppress(OSError):  # The listing's own is closed by now.
                if os.path.samestat(os.fstat(descriptor), nameless):
                    os.dup2(named.fileno(), descriptor, os.get_inheritable(descriptor))
