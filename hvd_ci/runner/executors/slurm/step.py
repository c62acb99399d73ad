"""A launch as a job step, from the runner's side."""

import json
import queue
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hvd_ci.engines.protocol import HostsLost
from hvd_ci.guest.harness.protocol.job import Exchange
from hvd_ci.runner.executors.slurm import commands, wire
from hvd_ci.runner.executors.slurm.allocation import Allocation, Node, first_complaint, srun
from hvd_ci.runner.executors.slurm.mirror import SIGNALS, Message, Mirror, is_for_all_hosts
from hvd_ci.runner.project.views import WaitInterrupted
from hvd_ci.support.errors import Unavailable

# Slurm itself takes five minutes to give up on a node.
_SILENT_SECONDS = 90
# How long a step gets to clean up once the run is interrupted.
_HURRIED_SECONDS = 5
_LOOK_SECONDS = 0.1


class Step:
    """A `Process` whose exit code is that of its first node."""

    def __init__(
        self,
        allocation: Allocation,
        nodes: Sequence[Node],
        exchange: Path,
        log: Path,
        cancelled: threading.Event,
        options: Sequence[str],
        folder: Path,
    ) -> None:
        """Ask for the step. `folder` is its own on each node."""
        self._allocation = allocation
        self._nodes = nodes
        self._exchange, self._mirror = Exchange(exchange), Mirror(exchange)
        self._log = log
        self._cancelled = cancelled
        self._outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._running, self._over = threading.Event(), threading.Event()
        # By task, when it last spoke and how it ended.
        self._heard: dict[int, float] = {}
        self._codes: dict[int, int] = {}
        self._looked = self._listening_since = time.monotonic()
        self._past_setup = [threading.Event() for _ in nodes]
        self._said: list[str] = []
        self._terminated = False
        self._error: Unavailable | None = None
        names, count = ",".join(node.name for node in self._nodes), len(self._nodes)
        where = (f"--nodes={count}", f"--ntasks={count}", f"--nodelist={names}", *options)
        self._srun = subprocess.Popen(
            srun(self._allocation.job, where, "launch", str(folder)),
            env=commands.environment(), start_new_session=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip
        here, there = (json.dumps(str(it))[1:-1] for it in (self._mirror.root, folder / "exchange"))
        self._moved = lambda data: data.replace(here.encode(), there.encode())
        for work in (self._write, self._read):
            threading.Thread(target=work, daemon=True).start()

    def start(self, each_does: Sequence[Message]) -> None:
        """Return once every node runs its command."""
        self._send_files()
        self._outbox.put({"commands": each_does})
        while not self._running.wait(_LOOK_SECONDS):
            if self._cancelled.is_set():
                raise WaitInterrupted("the run was interrupted")
            self._notice_silence()
        if len(self._heard) < len(self._nodes):
            raise self._error or HostsLost(f"a step did not start: {first_complaint(self._said)}")

    def set_up_in_turn(self, turn: threading.Lock) -> None:
        """Let each node run its set-up while this lock is held for it."""

        def give_turns() -> None:
            for task, past_setup in enumerate(self._past_setup):
                with turn:
                    self._outbox.put({"may set up": task})
                    past_setup.wait()

        threading.Thread(target=give_turns, daemon=True).start()

    def wait(self, timeout: float | None = None) -> int | None:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not self._over.is_set():
            self._send_files()
            self._notice_silence()
            left = deadline - time.monotonic()
            if left <= 0:
                return None
            self._over.wait(min(left, _LOOK_SECONDS))
        if self._error:
            raise self._error
        return self._codes.get(0, self._srun.returncode or 1)

    def close(self) -> None:
        self._outbox.put(None)
        began = time.monotonic()
        while not self._over.wait(_LOOK_SECONDS):
            self._notice_silence()
            hurried = self._cancelled.is_set() and time.monotonic() - began > _HURRIED_SECONDS
            if hurried or not self._heard:
                self._srun.terminate()
            if time.monotonic() - began > _SILENT_SECONDS:
                self._srun.kill()

    def _send_files(self) -> None:
        # A signal is read first and sent last, so that all which it stands for arrives before it.
        signals = self._mirror.changes(lambda it: it.endswith(SIGNALS))
        rest = self._mirror.changes(lambda it: not it.endswith((*SIGNALS, ".log")), self._moved)
        for message in (*rest, *signals):
            self._outbox.put(message)

    def _notice_silence(self) -> None:
        now = time.monotonic()
        # While this process was suspended, it could hear nothing.
        if now - self._looked > _SILENT_SECONDS / 2:
            self._listening_since = now
        self._looked = now
        for task, heard in self._heard.copy().items():
            silent = now - max(heard, self._listening_since)
            if task not in self._codes and silent > _SILENT_SECONDS:
                self._allocation.lost = f"the node {self._nodes[task].name} stopped answering"
                self._srun.kill()

    def _write(self) -> None:
        if lines := self._srun.stdin:
            with suppress(BrokenPipeError, ValueError), lines:
                for message in iter(self._outbox.get, None):
                    lines.write(json.dumps(message).encode() + b"\n")
                    if self._outbox.empty():
                        lines.flush()

    def _read(self) -> None:
        try:
            with self._srun:
                for task, message in wire.decoded(self._srun.stdout or (), self._said.append):
                    self._take(task, message)
                self._outbox.put(None)
            if len(self._codes) < len(self._nodes):
                self._explain_breaking_off()
        except OSError as error:
            self._error = Unavailable.from_os_error(error)
        finally:
            for event in (self._running, self._over, *self._past_setup):
                event.set()

    def _take(self, task: int, message: Message) -> None:
        if "started" in message or task in self._heard:
            self._heard[task] = time.monotonic()
        if "ended" in message or message.get("file") == self._exchange.setup_done.name:
            self._past_setup[task].set()
        if "file" in message:
            self._keep(task, message)
        elif "started" in message:
            gpus = f", with GPU {message['started']}" if message["started"] else ""
            self._note(f"==> on {self._nodes[task].name} in job {self._allocation.job}{gpus}")
            if len(self._heard) == len(self._nodes):
                self._running.set()
        elif "ended" in message:
            self._codes[task] = message["ended"]
            if task == 0:
                self._outbox.put(None)
        elif "refused" in message:
            self._error = Unavailable(message["refused"])
            self._outbox.put(None)
        elif "terminated" in message:
            self._terminated = True
            self._outbox.put(None)

    def _keep(self, task: int, message: Message) -> None:
        if message["file"] == self._exchange.log.name:
            with self._log.open("ab") as log:
                log.write(Mirror.content(message))
            return
        self._mirror.apply(message)
        if len(self._nodes) > 1 and is_for_all_hosts(message["file"]):
            self._outbox.put({**message, "from": task})

    def _note(self, text: str) -> None:
        with self._log.open("a", encoding="utf-8") as log:
            log.write(f"{text}\n")

    def _explain_breaking_off(self) -> None:
        """While its job runs, a step that was killed has only itself to blame, as for memory."""
        if self._error or self._cancelled.is_set():
            return
        if self._allocation.has_ended(self._said):
            self._error = HostsLost(self._allocation.lost)
        elif self._terminated and not any(": Killed" in line for line in self._said):
            self._error = HostsLost(f"Slurm ended a step of job {self._allocation.job}")
        self._note("\n".join(self._said))
