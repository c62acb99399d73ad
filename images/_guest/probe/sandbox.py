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
TIMEOUT_SECONDS = 300
_OUTPUT_CHARACTERS = 64 * 1024
class Sandbox:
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
        self._stop.set()
    def run(self, argv: Sequence[str], hook: str | None = None) -> Completed:
        env = dict(self._env)
        if hook:
            env["HVD_CI_PROBE_HOOK"] = hook
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(self._site), env["PYTHONPATH"]]))
        code, output = processes.run(argv, self._timeout, env, self.folder, self._stop)
        return Completed(code, output[-_OUTPUT_CHARACTERS:])
def folder_of(module: str) -> Path | None:
    spec = importlib.util.find_spec(module)
    return Path(spec.origin).parent if spec and spec.origin and spec.has_location else None
@contextmanager
def opened(
    frameworks: Sequence[str], jobs: int, timeout: float
) -> Iterator[tuple[Sandbox, Executor]]:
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
    sys.dont_write_bytecode = bool(os.environ.get("PYTHONDONTWRITEBYTECODE"))
def write_report(path: Path, report: object) -> None:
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
        **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
        "PATH": os.pathsep.join(programs),
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in modules),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONFAULTHANDLER": "1",
        "PYTHONUNBUFFERED": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "HOROVOD_GLOO_TIMEOUT_SECONDS": str(int(timeout) + 30),
    }
    if not has_bytecode and sys.version_info[:2] != (3, 7):
        env.update(PYTHONPYCACHEPREFIX=str(folder / "bytecode"), PYTHONDONTWRITEBYTECODE="")
    return env
