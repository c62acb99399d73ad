"""What the built-in suites need of pytest."""

from __future__ import annotations

import sys
import types
from pathlib import Path
from typing import Any

import pytest


class BuiltinModules:
    """Lets a package's tests import `hvd_ci.guest.suites`, in a cell that has no hvd-ci."""

    def pytest_configure(self, config: Any) -> None:
        # Or each line of the log would begin with the long way from the working folder.
        config.cwd_relative_nodeid = lambda nodeid: nodeid
        package = sys.modules["hvd_ci"] = types.ModuleType("hvd_ci")
        package.__path__ = [str(Path(__file__).resolve().parents[2])]
        # The shared tests are in a module that pytest does not collect, and should show values too.
        pytest.register_assert_rewrite("hvd_ci.guest.suites")
