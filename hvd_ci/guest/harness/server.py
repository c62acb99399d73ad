"""A fork server: it imports pytest once, and forks for each job that the runner hands it."""

from __future__ import annotations

import gc
import importlib
import json
import os
import sys
import time
from contextlib import suppress
from importlib.machinery import PathFinder
from itertools import count
from pathlib import Path
from typing import Callable

from ..processes import exit_code
from ..tracing import JOB_BEGINS, JOB_ENDED, ptrace
from .imports import is_own_code, is_own_file, loaded_modules
from .preload import Preloaded
from .protocol.job import Exchange, Job
from .protocol.queue import Queue, pauses

_GUEST = f"{Path(__file__).resolve().parents[1]}/"


def serve(queue: Queue, prepare: Callable[[Job], None]) -> tuple[Exchange, Preloaded] | None:
    """Return in a new process for each job. The server itself returns None when it is to end.

    `prepare` does what comes before the first line of the project's or a plugin's code.
    """
    server, pipe = ptrace.fork()
    if server:
        from ..tracing.main import trace

        os._exit(trace(queue.own.folder, server, pipe))
    # pytest's own imports are most of a short run's calls, and say nothing about the project.
    prepare(queue.own.read_job())
    from .plugins.compat import IMPORTED_LATER

    for name in IMPORTED_LATER:
        with suppress(ImportError):
            importlib.import_module(name)
    # Only the tracer can tell that a job has left nothing for the next to find.
    if not (ptrace.start_stopping(pipe) and _show_earlier_reads()):
        return None
    sees_runner, preloaded = queue.own.runner_holds_lock(), Preloaded(queue.variables)
    tickets = os.open(queue.tickets, os.O_RDONLY)
    for number in count():
        for pause in pauses():
            if os.read(tickets, 1):
                break
            if sees_runner and pause > 0.01 and not queue.own.runner_holds_lock():
                return None
            time.sleep(pause)
        exchange = queue.exchange(number)
        job = exchange.read_job()
        unsafe = preloaded.load(job.imports)
        if unsafe:
            queue.unsafe.write_text(json.dumps(unsafe))
            return None
        # Or each fork would copy every page, only to look for garbage in it.
        gc.freeze()
        os.access(f"{JOB_BEGINS}{exchange.folder}", os.F_OK)
        child = os.fork()
        if not child:
            os.close(tickets)
            return exchange, preloaded
        code = exit_code(os.waitpid(child, 0)[1])
        os.access(JOB_ENDED, os.F_OK)
        exchange.ended.write_text(f"{code}\n")
    return None


def _show_earlier_reads() -> bool:
    """Look again at what was loaded untraced. Return False if that may have read anything."""
    modules = [module for _, module in loaded_modules()]
    startup = PathFinder.find_spec("sitecustomize")
    files = [str(vars(each)["__file__"]) for each in modules if is_own_code(each)]
    files += [startup.origin] if startup and startup.origin and is_own_file(startup.origin) else []
    if any(not each.startswith(_GUEST) for each in files):
        return False
    maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
    libraries = {line[line.index("/") :] for line in maps.splitlines() if "/" in line}
    for path in libraries.union(str(vars(each).get("__file__")) for each in modules):
        if path.startswith("/") and not path.startswith((f"{sys.prefix}/", _GUEST)):
            os.access(path, os.F_OK)
    for folder in sys.path:  # A new file there could take the place of a module.
        with suppress(OSError):
            os.listdir(folder)  # noqa: PTH208
    importlib.invalidate_caches()
    return True
