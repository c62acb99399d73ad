"""Let pytest-cov measure each launch, but leave reports and `--cov-fail-under` to the merge."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, Generator

import pytest

from ..protocol.journal import Journal


class CoverageData:
    def __init__(self, journal: Journal, data: Path) -> None:
        self._journal = journal
        self._data = data

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        if getattr(early_config.known_args_namespace, "cov_source", None):
            os.environ["COVERAGE_FILE"] = str(self._data)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:
        plugin = session.config.pluginmanager.getplugin("_cov")
        if plugin is not None and plugin.cov_controller is not None:
            options = plugin.options
            reports = options.cov_report
            settings = {
                "config": options.cov_config,
                "required": options.cov_fail_under or 0,
                "precision": getattr(options, "cov_precision", None),
                "reports": reports if isinstance(reports, dict) else dict.fromkeys(reports),
            }
            self._journal.record("coverage", settings=settings)
            options.cov_fail_under = None
            options.cov_report = plugin.cov_controller.cov_report = {}
        yield


def save_in_child() -> None:
    """Save a forked test's coverage, since its process ends without the hooks that would."""
    module = sys.modules.get("coverage")
    current = module and hasattr(module, "Coverage") and module.Coverage.current()
    if current:
        current.stop()
        current.save()
