"""Hand a suite the variables of its `pass-env`, and keep their values out of logs."""

import os
import threading
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path

from hvd_ci.engines.protocol import CommandRunner, Launch, Process
from hvd_ci.guest.harness.protocol.masking import SHORTEST, Mask, secrets_of
from hvd_ci.matrix.model import Matrix, Suite
from hvd_ci.runner.launch.machine_env import proxies_of
from hvd_ci.support import processes, progress
from hvd_ci.support.masking import LogMask, MaskedStream


def passed_to(suite: Suite) -> dict[str, str]:
    return {name: os.environ[name] for name in suite.pass_env if name in os.environ}


def mask_for(suite: Suite) -> Mask:
    given = {name: os.environ[name] for name in proxies_of(suite)} | passed_to(suite)
    return _log_mask(tuple(secrets_of(given, suite.pass_env)))


_log_mask = lru_cache(LogMask)


def warn_of_gaps(matrix: Matrix, suite: Suite) -> None:
    """Warn of each passed variable that has no value, or one too short to hide."""
    where = f"{matrix.path.name}:{suite.lines.get('pass-env', 1)}"
    for name in suite.pass_env:
        value = os.environ.get(name)
        if not value:
            state = "is not set" if value is None else "is empty"
            progress.warn(f"{where}: {name} {state} here, so the suite {suite.name} gets no value")
        elif len(value) < SHORTEST:
            progress.warn(f"{where}: the value of {name} is too short to be hidden in logs")


def start_masked(
    engine: CommandRunner, image: str, launch: Launch, log: Path, mask: Mask
) -> Process:
    """Start a launch whose output reaches the log with its secrets hidden."""
    with ExitStack() as held:
        raw = held.enter_context(processes.scratch()) / log.name
        raw.touch()
        log.touch()
        return MaskedProcess(engine.start(image, launch, raw), raw, log, mask, held.pop_all())


class MaskedProcess:
    """A process that writes to a private file, which each wait copies to the log."""

    def __init__(self, process: Process, raw: Path, log: Path, mask: Mask, held: ExitStack) -> None:
        self._process = process
        self._raw = held.enter_context(raw.open("rb"))
        self._log = log
        self._stream = MaskedStream(mask)
        self._held = held
        self._relaying = threading.Lock()

    def wait(self, timeout: float | None = None) -> int | None:
        code = self._process.wait(timeout)
        self._relay(to_the_end=False)
        return code

    def close(self) -> None:
        with self._held:
            self._process.close()
            self._relay(to_the_end=True)

    def _relay(self, to_the_end: bool) -> None:
        with self._relaying:
            while not self._raw.closed and (more := self._raw.read(2**20)):
                self._write(self._stream.feed(more))
            if to_the_end:
                self._write(self._stream.finish())

    def _write(self, output: bytes) -> None:
        if output:
            with self._log.open("ab") as log:
                log.write(output)
