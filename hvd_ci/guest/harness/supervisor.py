"""The parent of a rank's worker. It outlives a crash, and so can record how the worker ended."""

from __future__ import annotations

import codecs
import contextlib
import math
import os
import select
import signal
import sys
import time
from typing import Callable

from ..processes import exit_code
from .protocol.job import Exchange, Job
from .protocol.journal import Journal, Reader

# The first is while the worker runs, when polls would take CPU time from it.
_POLL_SECONDS, _EXIT_POLL_SECONDS = 0.05, 0.005
_GRACE_SECONDS = 3
_STACK_SECONDS = 0.3


class Supervisor:
    def __init__(
        self, exchange: Exchange, job: Job, rank: int, journal: Journal, worker: int
    ) -> None:
        self._journal = journal
        self._exchange = exchange
        self._job = job
        self._rank = rank
        self._worker = worker
        self._ranks = [Reader(exchange.journal(each)) for each in range(job.ranks)]
        # Python writes to this pipe on a signal, which ends a wait at once.
        self._woken, self._wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._code: int | None = None
        self._echoed = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._terminated = False
        # A lock does not show through every kind of mount, so trust it only if it shows now.
        self._sees_runner = exchange.runner_holds_lock()

    def watch(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, self._on_signal)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        self._wait_until(lambda: self._worker_ended() or self._must_stop())
        stopped = self._code is None
        if stopped:
            self._dump_stack()
        self._signal(signal.SIGKILL)
        self._wait_until(self._worker_ended)
        self._journal.record("exit", code=self._code, stopped=stopped)
        self._echo()
        # MPI kills every rank when one leaves without finalizing, so leave together.
        self._wait_until(lambda: self._all_have("exit") or self._must_stop())
        self._await_all("exit")

    def _dump_stack(self) -> None:
        # Freeze all ranks first: the death of one would wake the others from where they hang.
        self._signal(signal.SIGSTOP)
        self._journal.record("frozen")
        self._await_all("frozen", "exit")
        self._signal(signal.SIGABRT)
        self._signal(signal.SIGCONT)
        self._wait_until(self._worker_ended, _GRACE_SECONDS)
        # The stack may come from a child of the worker.
        self._wait_until(self._group_ended, _STACK_SECONDS)

    def _wait_until(self, happened: Callable[[], bool], seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        while not happened() and time.monotonic() < deadline:
            self._echo()
            interval = _POLL_SECONDS if self._code is None else _EXIT_POLL_SECONDS
            if select.select([self._woken], [], [], interval)[0]:
                os.read(self._woken, 4096)

    def _all_have(self, *events: str) -> bool:
        return all(rank.has(*events) for rank in self._ranks)

    def _await_all(self, *events: str) -> None:
        self._wait_until(lambda: self._terminated or self._all_have(*events), _GRACE_SECONDS)

    def _group_ended(self) -> bool:
        try:
            os.killpg(self._worker, 0)
        except OSError:
            return True
        return False

    def _worker_ended(self) -> bool:
        if self._code is None:
            pid, status = os.waitpid(self._worker, os.WNOHANG)
            if pid:
                self._code = exit_code(status)
        return self._code is not None

    def _must_stop(self) -> bool:
        orphaned = self._sees_runner and not self._exchange.runner_holds_lock()
        return self._terminated or orphaned or self._exchange.stop.exists()

    def _on_signal(self, number: int, frame: object) -> None:
        if number != signal.SIGCHLD:  # That one only has to end the wait.
            self._terminated = True

    def _signal(self, number: int) -> None:
        try:
            os.killpg(self._worker, number)
        except OSError:
            if self._code is None:  # It has not made its own group yet.
                os.kill(self._worker, number)

    def _echo(self) -> None:
        """Pass the worker's output on to the launcher's log."""
        output = self._exchange.echoed(self._job, self._rank)
        with contextlib.suppress(OSError), output.open("rb") as file:
            file.seek(self._echoed)
            for data in iter(lambda: file.read(2**16), b""):
                self._echoed += len(data)
                # horovodrun stops reading a rank's output at the first byte that is not UTF-8.
                sys.stdout.buffer.write(self._decoder.decode(data).encode())
            sys.stdout.buffer.flush()
