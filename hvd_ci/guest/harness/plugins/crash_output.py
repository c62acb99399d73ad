"""Keep the stacks and the captured output of a rank that crashes."""

from __future__ import annotations

import contextlib
import faulthandler
import os
from pathlib import Path

import pytest

from ..protocol.job import Exchange
from ..protocol.unmocked import real


class StackDumps:
    """Have a fatal signal write every thread's stack to a file."""

    def __init__(self, path: Path) -> None:
        self._file = real.open_to_append(str(path))
        # The stacks of a test's own helper processes would be mixed into ours.
        os.register_at_fork(after_in_child=faulthandler.disable)
        self.arm()

    def arm(self) -> None:
        # pytest, MXNet and MPI put in handlers of their own, so this is done again and again.
        faulthandler.disable()
        faulthandler.enable(self._file, all_threads=True)

    def take(self) -> str:
        return real.take(self._file).decode(errors="replace")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectstart(self) -> None:
        self.arm()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self.arm()


class NamedCapture:
    """Move pytest's capture from nameless files, which a crash would lose, to named ones."""

    def __init__(self, exchange: Exchange, rank: int) -> None:
        self._names = {1: exchange.output(rank, 0), 2: exchange.output(rank, 1)}
        self._uncaptured = {stream: os.fstat(stream) for stream in self._names}

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        """Move the files just after pytest has begun to capture, before any conftest runs."""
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
