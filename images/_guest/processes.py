from __future__ import annotations
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence
RUN_GUEST = (sys.executable, str(Path(__file__).resolve().with_name("run.py")))
_MARK_VARIABLE = "HVD_CI_LAUNCH_MARK"
_POLL_SECONDS = 0.02
class Completed(NamedTuple):
    code: int | None
    output: str
def run(
    argv: Sequence[str],
    timeout: float,
    env: Mapping[str, str] = os.environ,
    cwd: Path | None = None,
    stop: threading.Event | None = None,
) -> Completed:
    stop = stop or threading.Event()
    if stop.is_set():
        return Completed(None, "")
    mark, deadline = os.urandom(16).hex(), time.monotonic() + timeout
    with tempfile.TemporaryFile(dir=cwd) as log:
        try:
            process = subprocess.Popen(
                argv, env={**env, _MARK_VARIABLE: mark}, cwd=cwd, start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            )
        except OSError as error:
            return Completed(127, f"cannot run {argv[0]}: {error}")
        try:
            while process.poll() is None and time.monotonic() < deadline:
                if stop.wait(_POLL_SECONDS):
                    break
            code = process.returncode
        finally:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            _kill_marked(mark)
            process.wait()
        log.seek(0)
        output = log.read().decode(errors="replace")
    return Completed(128 - code if code and code < 0 else code, output)
def _kill_marked(mark: str) -> None:
    entry = f"{_MARK_VARIABLE}={mark}".encode()
    for _ in range(50):
        killed = False
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if entry in (process / "environ").read_bytes():
                    os.kill(int(process.name), signal.SIGKILL)
                    killed = True
        if not killed:
            return
        time.sleep(_POLL_SECONDS)
def exit_code(status: int) -> int:
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
def restore_signals() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
def become(command: list[str]) -> int:
    restore_signals()
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"error: cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
    return 127
