"""A rank's events, one JSON line each, written at once so that a crash loses none.

begin       sources         the rank's supervisor runs; the source of each installed package
collecting  file, test      pytest reads this file; with no file, it is between files
listed      files, dropped  a listing's answer: the tests of each file, and those deselected
surveyed    conftests, imports
                            the suite's conftest files, and what each test file imports first
refused     reason          a shortcut has not worked, and no test runs
identified  tests           the identity of each test that was collected
gone        tests, none_left
                            the ids under `failed` that pytest did not collect; if it found no test
collected   tests           pytest knows what it will run
parallel                    pytest's settings ask for xdist, and nothing runs
coverage    settings        pytest-cov measures this rank
ready                       the rank waits for the others before its next test
start       test
report      test, when, outcome, message, text, subtest, file, frames
end         test
left                        the rank has come to the end of its tests
withheld                    its failed tests, which will be retried, do not count in its exit code
done        code            pytest returned
frozen                      the rank stands still, for its stack to be taken
exit        code, stopped
"""

from __future__ import annotations

import signal
from collections import Counter
from os import O_RDONLY
from pathlib import Path
from typing import Any

from .unmocked import real


class Journal:
    def __init__(self, path: Path) -> None:
        self._file = real.open_to_append(str(path))

    def record(self, event: str, **fields: object) -> None:
        line = real.to_json({"event": event, "time": real.now(), **fields}) + "\n"
        real.write_all(self._file, line.encode("ascii"))

    def mute(self) -> None:
        self._file = real.open_to_append("/dev/null")


class Reader:
    """A reader of a journal that is still being written."""

    def __init__(self, journal: Path) -> None:
        self._journal = str(journal)
        self._offset = 0
        self.counts: Counter[str] = Counter()
        self.latest: dict[str, dict[str, Any]] = {}

    def read(self) -> list[dict[str, Any]]:
        """Return the events since the last call."""
        try:
            file = real.open(self._journal, O_RDONLY)
        except FileNotFoundError:
            return []
        try:
            data = real.read_from(file, self._offset)
        finally:
            real.close(file)
        whole = data[: data.rfind(b"\n") + 1]
        self._offset += len(whole)
        events = []
        for line in whole.splitlines():
            try:
                event = real.from_json(line.decode("ascii"))
            except ValueError:
                continue  # Its writer was killed in mid-line.
            self.counts[event["event"]] += 1
            self.latest[event["event"]] = event
            events.append(event)
        return events

    def has(self, *events: str) -> bool:
        self.read()
        return any(event in self.latest for event in events)


def describe_exit(code: int) -> str:
    """Describe an exit code in the shell's form, where 128 + N is signal N."""
    try:
        return f"was killed by {signal.Signals(code - 128).name}"
    except ValueError:
        return f"exited with code {code}"
