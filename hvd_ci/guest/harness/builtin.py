"""What the built-in suites need of pytest."""

from __future__ import annotations

import importlib
import importlib.util
from pathlib import Path
from typing import Any, Generator

import pytest


class BuiltinModules:
    """Import the built-in suites as part of the guest package, leaving `sys.path` alone."""

    def pytest_configure(self, config: Any) -> None:
        # Or each line of the log would begin with the long way from the working folder.
        config.cwd_relative_nodeid = lambda nodeid: nodeid
        # The tests are in a module that pytest does not collect, and should show their values too.
        pytest.register_assert_rewrite(importlib.util.resolve_name("..suites", __package__))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_pycollect_makemodule(self) -> Generator[None, Any, None]:
        module = (yield).get_result()
        name = f"..suites.{Path(module.name).stem}"
        module._getobj = lambda: importlib.import_module(name, __package__)
