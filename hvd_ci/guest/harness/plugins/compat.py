"""What the harness uses of pytest that has no public name, or had none before pytest 7."""

# No public call runs a test without logging it. pytest-forked uses these two as well.
from _pytest.runner import pytest_runtest_teardown, runtestprotocol

try:
    from pytest import CallInfo, CollectReport, TestReport
except ImportError:
    from _pytest.reports import CollectReport, TestReport
    from _pytest.runner import CallInfo

__all__ = ["CallInfo", "CollectReport", "TestReport", "pytest_runtest_teardown", "runtestprotocol"]
