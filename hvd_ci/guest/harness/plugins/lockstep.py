"""Keep all ranks in the same test.

Otherwise a rank that fails early goes on to its next test, whose collectives pair up with
those that the others still wait in, and one failure spoils the rest of the file.
"""

from __future__ import annotations

from typing import Any, Callable, Generator

import pytest

from ..protocol.job import Exchange, Job
from ..protocol.journal import Journal, Reader
from ..protocol.unmocked import real

# Ranks mostly arrive together, so the first polls are quick.
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.0005, 0.005


class Lockstep:
    def __init__(self, exchange: Exchange, job: Job, journal: Journal) -> None:
        self._journal = journal
        # A lone rank has nobody to meet.
        others = range(job.ranks if job.ranks > 1 else 0)
        self._ranks = [Reader(exchange.journal(each)) for each in others]
        self._supervisor = real.getppid()
        self._turn = 0

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:
        session.items[:] = self._agree_on(session.items)
        outcome = yield
        if outcome.excinfo is None:
            self._journal.record("left")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        self._turn += 1
        if self._ranks:
            self._journal.record("ready")
        if not self._meet(lambda rank: rank.counts["ready"] >= self._turn):
            pytest.exit("another rank has stopped")
        self._journal.record("start", test=item.nodeid)
        outcome = yield
        if outcome.excinfo is None:
            self._journal.record("end", test=item.nodeid)

    def _agree_on(self, items: list[Any]) -> list[Any]:
        """Return the tests in rank 0's order, or none if the ranks collected different ones."""
        self._journal.record("collected", tests=[item.nodeid for item in items])
        if not self._ranks:
            return list(items)
        if not self._meet(lambda rank: "collected" in rank.latest):
            return []
        lists = [rank.latest["collected"]["tests"] for rank in self._ranks]
        if any(sorted(tests) != sorted(lists[0]) for tests in lists):
            return []
        place = {test: index for index, test in enumerate(lists[0])}
        return sorted(items, key=lambda item: place[item.nodeid])

    def _meet(self, arrived: Callable[[Reader], bool]) -> bool:
        """Wait for every rank. Return False if one has left; after a crash the runner ends us."""
        delay = _FIRST_POLL_SECONDS
        for rank in self._ranks:
            while True:
                gone = rank.has("left", "withheld", "done")
                if arrived(rank):
                    break
                if gone or real.getppid() != self._supervisor:
                    return False
                real.sleep(delay)
                delay = min(2 * delay, _LONGEST_POLL_SECONDS)
        return True
