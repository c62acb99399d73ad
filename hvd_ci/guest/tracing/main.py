"""`tracing FOLDER COMMAND...` runs the command, and writes what it read into the folder.

Each job of a fork server gets an answer of its own, which includes what the server has read.
"""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any, Sequence

from ..processes import become
from ..project.startup.sitecustomize import INSTALLED_VARIABLE
from . import ANSWER, JOB_BEGINS, JOB_ENDED, REQUEST, ptrace
from .calls import Calls, Untraceable
from .leftovers import Leftovers
from .reads import Reads


def main(arguments: list[str]) -> int:
    child, pipe = ptrace.fork()
    if not child:
        ptrace.start_stopping(pipe)
        os._exit(become(arguments[1:]))
    return trace(Path(arguments[0]), child, pipe)


def trace(folder: Path, child: int, pipe: int) -> int:
    """Follow a child of `ptrace.fork`, and return its exit code."""
    tracer = Tracer(folder)
    try:
        code = ptrace.follow(child, pipe, tracer.observe, tracer.threads)
    except Untraceable as reason:
        tracer.write({"gap": str(reason), "untraceable": True})
        return 1
    tracer.answer()
    return code


class Tracer:
    def __init__(self, folder: Path) -> None:
        self._request = request = json.loads((folder / REQUEST).read_bytes())
        private = None if request["container"] else _private(request)
        reads = Reads(
            request["project"], request["ours"], private, request["named"], request["wheel_files"]
        )
        if INSTALLED_VARIABLE in os.environ:
            # The links of an editable project were made from these, before anything was traced.
            for each in json.loads(Path(os.environ[INSTALLED_VARIABLE]).read_bytes())["linked"]:
                reads.list_folder(each)
        self._calls = self._of_launch = Calls(reads, request["container"], self._on_signal)
        self._folder = self._launch_folder = folder
        self._seen_any = False
        # The threads that are alive, and those that were when the job began.
        self.threads: set[int] = set()
        self._before_job: set[int] = set()

    def observe(self, thread: int, call: str, arguments: Sequence[int]) -> None:
        self._seen_any = True
        self._calls(thread, call, arguments)

    def answer(self, **more: bool) -> None:
        reads = self._calls.reads
        reads.finish()
        gap = reads.gap or self._calls.connection
        if not self._seen_any:
            gap = "this machine does not allow ptrace and seccomp"
        self.write({"gap": gap, "states": {} if gap else reads.states, **more})

    def write(self, answer: dict[str, Any]) -> None:
        (self._folder / ANSWER).write_text(json.dumps(answer))

    def _on_signal(self, path: str) -> None:
        request, launch = self._request, self._of_launch
        if path.startswith(JOB_BEGINS):
            self._folder, self._before_job = Path(path[len(JOB_BEGINS) :]), set(self.threads)
            shared = [*request["project"], str(self._launch_folder)]
            self._calls = Calls(launch.reads.copy(), request["container"], self._on_signal)
            self._calls.connection = launch.connection
            self._calls.leftovers = Leftovers(shared, _temporary(request))
        elif path == JOB_ENDED and self._calls.leftovers:
            saw_all = not self._calls.reads.gap and self.threads <= self._before_job
            self.answer(left_no_trace=saw_all and self._calls.leftovers.remove())
            self._calls, self._folder = launch, self._launch_folder


def _temporary(request: dict[str, Any]) -> list[str]:
    """List the temporary and home folders that are the launch's own."""
    if request["container"]:
        return ["/tmp", "/var/tmp", "/dev/shm", "/root"]
    return [os.path.realpath(os.environ[name]) for name in request["private_variables"]]


def _private(request: dict[str, list[str]]) -> list[str]:
    """List the host's folders that are new for each launch, or have a key of their own."""
    prefix = Path(sys.executable).parents[1]  # Under -S, `sys.prefix` misses a venv.
    image = prefix.parent
    # Its home and its temporary folder lie in a folder that is the launch's too.
    own = [os.environ[name] for name in request["private_variables"]]
    folders = [*request["private"], *map(os.path.dirname, [*own, *map(os.path.realpath, own)])]
    folders += [str(image if (image / "tag.json").exists() else prefix)]
    return ["/proc", "/sys", "/dev", *folders, *map(os.path.realpath, folders)]
