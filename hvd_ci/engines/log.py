"""Running a build's commands: output to a file, a line of progress a step, and a way to stop."""

from __future__ import annotations

import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import Timeout

from hvd_ci.support import processes, progress, settings
from hvd_ci.support.errors import Failed
from hvd_ci.support.files import key_lock, make_room

if TYPE_CHECKING:
    from hvd_ci.recipe.steps import Step


class Cancelled(Exception):
    """Unwinds a worker thread once the run is over."""


class Cancellation:
    def __init__(self) -> None:
        self._cancelled = False
        self._children: set[processes.Child] = set()
        self._guard = threading.Lock()

    def cancel(self) -> None:
        with self._guard:
            self._cancelled = True
            running = list(self._children)
        for child in running:
            child.close()

    def check(self) -> None:
        if self._cancelled:
            raise Cancelled

    @contextmanager
    def child(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: Path
    ) -> Iterator[processes.Child]:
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
    def holding(self, key: str) -> Iterator[None]:
        """Wait for whichever thread or process is making the same thing."""
        lock = key_lock(key)
        while not lock.is_locked:
            self.check()
            with suppress(Timeout):
                lock.acquire(timeout=0.5)
        try:
            yield
        finally:
            lock.release()


def _close_when_done(child: processes.Child) -> None:
    child.wait()
    child.close()


class StepFailed(Failed):
    def __init__(self, log: Path, step: Step | None, code: int | None) -> None:
        super().__init__(f"{step.title if step else 'the build'} failed with exit code {code}")
        self.log = log
        self.step = step


class BuildLog:
    def __init__(self, path: Path, cell: str, cancellation: Cancellation, said: set[str]) -> None:
        """Logs of one cell share `said`, since their builds share steps."""
        self.path = path
        self.cancellation = cancellation
        self.step: Step | None = None
        self._cell = cell
        self._said = said
        make_room(path).write_text("")

    def beside(self, name: str) -> BuildLog:
        return BuildLog(self.path.with_stem(name), self._cell, self.cancellation, self._said)

    def say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            progress.step(self._cell, text)

    def announce(self, step: Step) -> None:
        self.step = step
        self.say(step.title)

    def write(self, text: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(settings.redact(text))

    def run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        follow: Callable[[str], None] = lambda line: None,
    ) -> None:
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
