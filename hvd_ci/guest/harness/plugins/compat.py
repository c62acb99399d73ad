"""The parts of pytest that the harness uses and that are private, or were before pytest 7."""

from _pytest import config

# No public call runs a test without logging it. pytest-forked uses these two as well.
from _pytest.runner import pytest_runtest_teardown, runtestprotocol

try:
    from pytest import CallInfo, CollectReport, TestReport
except ImportError:
    from _pytest.reports import CollectReport, TestReport
    from _pytest.runner import CallInfo

# What each session imports, though `import pytest` does not.
IMPORTED_LATER = [f"_pytest.{name}" for name in getattr(config, "default_plugins", ())]
IMPORTED_LATER += ["_pytest._argcomplete", "pdb", "readline", "tomllib"]

__all__ = ["CallInfo", "CollectReport", "TestReport", "pytest_runtest_teardown", "runtestprotocol"]
