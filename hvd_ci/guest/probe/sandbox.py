"""Run commands so that they write only to a scratch folder and leave no process behind."""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import site
import sys
import sysconfig
import tempfile
import threading
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from .. import processes
from ..processes import Completed
from . import horovodrun_hook

# For each launch, unless the user says otherwise.
TIMEOUT_SECONDS = 300
_OUTPUT_CHARACTERS = 64 * 1024


class Sandbox:
    """The scratch folder and the environment in which the probe runs its commands."""

    def __init__(self, folder: Path, timeout: float, has_bytecode: bool) -> None:
        self.folder = folder
        self._timeout = timeout
        self._stop = threading.Event()
        self._env = _environment(folder, timeout, has_bytecode)
        self.horovodrun = shutil.which("horovodrun", path=self._env["PATH"])
        self._site = folder / "site"
        self._site.mkdir()
        shutil.copyfile(horovodrun_hook.__file__, self._site / "sitecustomize.py")

    def stop(self) -> None:
        """End what runs, and start nothing more."""
        self._stop.set()

    def run(self, argv: Sequence[str], hook: str | None = None) -> Completed:
        """Run a command. `hook` is a mode of horovodrun_hook.py, which is then loaded into it."""
        env = dict(self._env)
        if hook:
            env["HVD_CI_PROBE_HOOK"] = hook
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(self._site), env["PYTHONPATH"]]))
        code, output = processes.run(argv, self._timeout, env, self.folder, self._stop)
        return Completed(code, output[-_OUTPUT_CHARACTERS:])


def folder_of(module: str) -> Path | None:
    """Find a package without importing it. A folder that an uninstall left does not count."""
    spec = importlib.util.find_spec(module)
    return Path(spec.origin).parent if spec and spec.origin and spec.has_location else None


@contextmanager
def opened(
    frameworks: Sequence[str], jobs: int, timeout: float
) -> Iterator[tuple[Sandbox, Executor]]:
    """Give a sandbox, and a pool for its launches. Leaving the block ends them."""
    folders = filter(None, map(folder_of, frameworks))
    has_bytecode = all((folder / "__pycache__").is_dir() for folder in folders)
    with tempfile.TemporaryDirectory(prefix="probe") as scratch:
        sandbox = Sandbox(Path(scratch), timeout, has_bytecode)
        with ThreadPoolExecutor(max(jobs, 1)) as pool:
            try:
                yield sandbox, pool
            finally:
                sandbox.stop()


def restore_bytecode_setting() -> None:
    """In a sandboxed process, undo run.py's ban on bytecode if that goes to the scratch folder."""
    sys.dont_write_bytecode = bool(os.environ.get("PYTHONDONTWRITEBYTECODE"))


def write_report(path: Path, report: object) -> None:
    """In a sandboxed process, write JSON so that a kill at any moment leaves no partial file."""
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(report))
    partial.replace(path)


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
