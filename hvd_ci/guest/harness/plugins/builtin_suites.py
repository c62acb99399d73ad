"""What the built-in suites need of pytest."""

from __future__ import annotations

import runpy
import sys
import types
from pathlib import Path
from typing import Any

import pytest


def main(arguments: list[str]) -> int:
    """`harness.plugins.builtin_suites FILE` runs a file of tests as a script."""
    _lend_hvd_ci()
    runpy.run_path(arguments[0], run_name="__main__")
    return 0


def _lend_hvd_ci() -> None:
    """Lets a package's tests import `hvd_ci.guest.suites`, in a cell that has no hvd-ci."""
    package = sys.modules["hvd_ci"] = types.ModuleType("hvd_ci")
    package.__path__ = [str(Path(__file__).resolve().parents[3])]


class BuiltinModules:
    def pytest_configure(self, config: Any) -> None:
        # Or each line of the log would begin with the long way from the working folder.
        config.cwd_relative_nodeid = lambda nodeid: nodeid
        _lend_hvd_ci()
        # The shared tests are in a module that pytest does not collect, and should show values too.
        pytest.register_assert_rewrite("hvd_ci.guest.suites")
