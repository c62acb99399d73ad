"""Let the built-in suites run in a cell, which has no hvd-ci installed."""

from __future__ import annotations

import runpy
import sys
import types
from pathlib import Path
from typing import Any

import pytest


def main(arguments: list[str]) -> int:
    """Run a file of built-in tests as a script, for a job that one of its tests starts."""
    _provide_hvd_ci()
    runpy.run_path(arguments[0], run_name="__main__")
    return 0


def _provide_hvd_ci() -> None:
    """Make `hvd_ci.guest.suites` importable for a package's tests."""
    package = sys.modules["hvd_ci"] = types.ModuleType("hvd_ci")
    package.__path__ = [str(Path(__file__).resolve().parents[3])]


class BuiltinSuites:
    def pytest_configure(self, config: Any) -> None:
        # pytest prints ids relative to the working folder, which is far from these tests.
        # https://github.com/pytest-dev/pytest/issues/11235
        config.cwd_relative_nodeid = lambda nodeid: nodeid
        _provide_hvd_ci()
        # The shared tests are in a module that pytest does not collect, and should show values too.
        pytest.register_assert_rewrite("hvd_ci.guest.suites")
