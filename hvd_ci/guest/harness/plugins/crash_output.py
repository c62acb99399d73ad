"""Have a fatal signal write every thread's stack to a file."""

from __future__ import annotations

import faulthandler
import os
from pathlib import Path

import pytest

from ..protocol.unmocked import real


class Stacks:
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
