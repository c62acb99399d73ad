"""Count each cell's units for the progress display, and tell it when the last has ended."""

import threading
from collections import Counter

from hvd_ci.support import progress


class ProgressCounts:
    def __init__(self) -> None:
        self._counting = threading.Lock()
        self._expected: Counter[str] = Counter()
        self._ended: dict[str, Counter[str]] = {}
        self._failing: set[str] = set()

    def expect(self, cell: str, more: int) -> None:
        with self._counting:
            self._expected[cell] += more
            self._show(cell, self._ended.setdefault(cell, Counter()))

    def end(self, cell: str, status: str, allowed: bool = False) -> None:
        with self._counting:
            if status in ("failed", "not-run") and not allowed:
                self._failing.add(cell)
            self._ended[cell][status] += 1
            self._show(cell, self._ended[cell])

    def _show(self, cell: str, ended: Counter[str]) -> None:
        failed = f", {ended['failed']} failed" if ended["failed"] else ""
        progress.count(cell, f"{ended.total()}/{self._expected[cell]} units{failed}")
        if ended.total() == self._expected[cell]:
            statuses = (f"{number} {status.replace('-', ' ')}" for status, number in ended.items())
            progress.finish(cell, cell in self._failing, ", ".join(statuses))
