"""Runs commands so that they write only to a scratch folder and leave no process behind."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import site
import subprocess
import sys
import sysconfig
import threading
import time
import uuid
from pathlib import Path
from typing import NamedTuple, Sequence

_MARK = "HVD_CI_PROBE_LAUNCH"
_OUTPUT_BYTES = 64 * 1024


class Ended(NamedTuple):
    # None after the time-out.
    code: int | None
    output: str


class Sandbox:
    def __init__(self, folder: Path, timeout: float, has_bytecode: bool) -> None:
        self.folder = folder
        self.timeout = timeout
        self._stopping = False
        self._changed = threading.Condition()
        self._env = _environment(folder, timeout, has_bytecode)
        self.horovodrun = shutil.which("horovodrun", path=self._env["PATH"])
        self._site = folder / "site"
        self._site.mkdir()
        shutil.copyfile(
            Path(__file__).with_name("horovodrun_hook.py"), self._site / "sitecustomize.py"
        )

    def stop(self) -> None:
        """End what runs, and start nothing more."""
        with self._changed:
            self._stopping = True
            self._changed.notify_all()

    def run(self, argv: Sequence[str], shortcut: str | None = None) -> Ended:
        if self._stopping:
            return Ended(None, "")
        mark = uuid.uuid4().hex
        env = {**self._env, _MARK: mark}
        if shortcut:
            env["HVD_CI_PROBE_SHORTCUT"] = shortcut
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(self._site), env["PYTHONPATH"]]))
        log = self.folder / f"{mark}.log"
        with log.open("wb") as output:
            try:
                process = subprocess.Popen(
                    argv, env=env, cwd=self.folder, start_new_session=True,
                    stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                )  # fmt: skip
            except OSError as error:
                return Ended(127, f"cannot run {argv[0]}: {error}")
        code = self._wait_for(process)
        process.kill()
        _kill_marked(mark)
        process.wait()
        text = log.read_bytes()[-_OUTPUT_BYTES:].decode(errors="replace")
        return Ended(128 - code if code and code < 0 else code, text)

    def _wait_for(self, process: subprocess.Popen[bytes]) -> int | None:
        def reap() -> None:
            process.wait()
            with self._changed:
                self._changed.notify_all()

        threading.Thread(target=reap, daemon=True).start()
        with self._changed:
            self._changed.wait_for(
                lambda: process.returncode is not None or self._stopping, self.timeout
            )
        return process.returncode


def _kill_marked(mark: str) -> None:
    """Ranks start sessions of their own and outlive their parents, but keep their environment."""
    entry = f"{_MARK}={mark}".encode()
    for _ in range(50):
        found = False
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if entry in (process / "environ").read_bytes():
                    os.kill(int(process.name), signal.SIGKILL)
                    found = True
        if not found:
            return
        # They are not our children, and Python has no pidfd before 3.9.
        time.sleep(0.02)


def _environment(folder: Path, timeout: float, has_bytecode: bool) -> dict[str, str]:
    programs = [str(Path(sys.executable).parent), sysconfig.get_path("scripts")]
    programs += [os.environ.get("PATH", os.defpath), f"{site.getuserbase()}/bin"]
    modules = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    env = {
        **os.environ,
        **dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME", "KERAS_HOME"), str(folder)),
        # Thread pools would only compete with the other checks.
        **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
        "PATH": os.pathsep.join(programs),
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in modules),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONFAULTHANDLER": "1",
        # Before 0.25, `horovodrun --check-build` ends in os._exit, which drops buffered output.
        "PYTHONUNBUFFERED": "1",
        # No GPU is leased to the probe.
        "CUDA_VISIBLE_DEVICES": "",
        # On a busy machine one rank's import can end long after the other's.
        "HOROVOD_GLOO_TIMEOUT_SECONDS": str(int(timeout) + 30),
    }
    if not has_bytecode and sys.version_info[:2] != (3, 7):
        # Compile each module once for all the processes, and not into the environment.
        env.update(PYTHONPYCACHEPREFIX=str(folder / "bytecode"), PYTHONDONTWRITEBYTECODE="")
    return env
