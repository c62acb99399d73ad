"""Learn whether a session fails for a reason of its own, which no retry of a test can clear.

pytest exits with 1 both for a failed test and for a plugin's objection. So where failed tests will
be retried, they are taken out of the session's count, and what is left of the exit code is the
session's own.
"""

from __future__ import annotations

from typing import Any, Generator

import pytest

from ..protocol.journal import Journal


class SessionExitCode:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._failures = 0

    def pytest_sessionstart(self, session: Any) -> None:
        self._session = session

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> Generator[None, Any, None]:
        before = self._session.testsfailed
        yield
        if report.failed and self._session.testsfailed > before:
            self._failures += 1

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:
        outcome = yield
        stopped_by_maxfail = 0 < (session.config.option.maxfail or 0) <= self._failures
        if outcome.excinfo and stopped_by_maxfail and outcome.excinfo[0] is session.Failed:
            outcome.force_result(True)
        if not outcome.excinfo:
            session.testsfailed -= self._failures
            self._journal.record("withheld")
