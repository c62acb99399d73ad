"""Run a build's commands, with a log file, a line of progress for each step, and a way to stop."""

from __future__ import annotations

import fcntl
import os
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from hvd_ci.support import processes, progress
from hvd_ci.support.errors import Failed
from hvd_ci.support.files import lock_file, make_room
from hvd_ci.support.redaction import redact

if TYPE_CHECKING:
    from hvd_ci.builders.step import Step


class Cancelled(Exception):
    """Unwinds a worker thread once the run is over."""


class Cancellation:
    """Stops the commands of parallel builds, and their waits for locks."""

    def __init__(self) -> None:
        self._cancelled: Future[None] = Future()
        self._children: set[processes.Child] = set()
        self._guard = threading.Lock()

    def cancel(self) -> None:
        with self._guard:
            if not self._cancelled.done():
                self._cancelled.set_result(None)
            running = list(self._children)
        for child in running:
            child.close()

    def check(self) -> None:
        """Raise `Cancelled` if the run was cancelled."""
        if self._cancelled.done():
            raise Cancelled

    @contextmanager
    def child(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: Path
    ) -> Iterator[processes.Child]:
        """Start a command that is killed on cancellation, or when the block ends."""
        with self._guard:
            self.check()
            child = processes.Child(argv, env, cwd, subprocess.PIPE)
            self._children.add(child)
        try:
            yield child
        finally:
            child.close()
            with self._guard:
                self._children.remove(child)
        self.check()

    @contextmanager
    def key_lock(self, key: str) -> Iterator[None]:
        """Lock a key for the block, after any thread or process that is making the same thing."""
        with lock_file(key).open("a") as file:
            self.lock(file)
            yield

    def lock(self, file: IO[str]) -> None:
        """Wait for the file's lock, which is held until the file is closed."""
        # Nothing can wake a thread in flock. After a cancellation it lets go as soon as it has it.
        taken: Future[None] = Future()

        def take(descriptor: int) -> None:
            try:
                with open(descriptor, "ab") as copy:
                    fcntl.flock(copy, fcntl.LOCK_EX)
            except OSError as error:
                taken.set_exception(error)
            else:
                taken.set_result(None)

        threading.Thread(target=take, args=(os.dup(file.fileno()),), daemon=True).start()
        wait([taken, self._cancelled], return_when=FIRST_COMPLETED)
        self.check()
        taken.result()


def _close_when_done(child: processes.Child) -> None:
    child.wait()
    child.close()


class StepFailed(Failed):
    """A build's command ended with an error."""

    def __init__(self, log: Path, step: Step | None, code: int | None) -> None:
        super().__init__(f"{step.title if step else 'the build'} failed with exit code {code}")
        self.log = log
        self.step = step


class BuildLog:
    """The log file of one build, and its progress on the terminal."""

    def __init__(self, path: Path, cell: str, cancellation: Cancellation, shown: set[str]) -> None:
        """Start an empty log. The logs of one cell share `shown`, as their builds share steps."""
        self.path = path
        self.cancellation = cancellation
        self.step: Step | None = None
        self._cell = cell
        self._shown = shown
        make_room(path).write_text("")

    def beside(self, name: str) -> BuildLog:
        """Start another log of this cell in the same folder."""
        return BuildLog(self.path.with_stem(name), self._cell, self.cancellation, self._shown)

    def say(self, text: str) -> None:
        """Show a line of progress, unless this cell has shown it already."""
        if text not in self._shown:
            self._shown.add(text)
            progress.step(self._cell, text)

    def announce(self, step: Step) -> None:
        """Note that a step has started."""
        self.step = step
        self.say(step.title)

    def write(self, text: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(redact(text))

    def run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        follow: Callable[[str], None] = lambda line: None,
    ) -> None:
        """Run a command, give each line to the log and to `follow`, and raise if it fails."""
        with self.cancellation.child(argv, env, cwd) as child:
            assert child.popen.stdout
            # What it leaves running would hold the pipe open.
            threading.Thread(target=_close_when_done, args=(child,), daemon=True).start()
            with child.popen.stdout as output:
                for raw in output:
                    line = raw.decode(errors="replace")
                    self.write(line)
                    follow(line)
            code = child.wait()
        if code:
            raise StepFailed(self.path, self.step, code)
