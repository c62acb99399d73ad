"""`harness rank FOLDER` is one rank of a launch.

`harness gpus FRAMEWORK...` looks for a GPU, and `harness coverage FOLDER` merges coverage.
"""

from __future__ import annotations

import importlib
import os
import resource
import shutil
import sys
import tempfile
from pathlib import Path

from ..processes import become
from ..project.startup.sitecustomize import (
    INSTALLED_VARIABLE,
    PROJECT_VARIABLE,
    Installed,
    add_project,
)
from .protocol.job import HOLDER_VARIABLE, CoverageFolder, Exchange, Job
from .protocol.journal import Journal
from .supervisor import Supervisor

_RANK_VARIABLES = {
    "gloo": ("HOROVOD_RANK",),
    "mpi": ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"),
    "plain": ("RANK",),
}


def main(arguments: list[str]) -> int:
    if arguments[0] == "gpus":
        return _check_gpus(arguments[1:])
    if arguments[0] == "coverage":
        from .merge_coverage import merge

        return merge(CoverageFolder(Path(arguments[1])))
    exchange = Exchange(Path(arguments[1]))
    job = exchange.read_job()
    rank = _rank(job)
    journal = Journal(exchange.journal(rank))
    installed = os.getenv(INSTALLED_VARIABLE)
    journal.record("begin", sources=Installed(installed).sources if installed else {})
    # A crash must not drop a core file into the project.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    temporary = Path(tempfile.mkdtemp(prefix="hvd-ci-"))
    worker = os.fork()
    if worker == 0:
        os.setpgid(0, 0)
        return _run_worker(exchange, job, rank, journal, temporary)
    try:
        Supervisor(exchange, job, rank, journal, worker).watch()
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
    # The journal has the verdict. Any other code would have the launcher kill the other ranks.
    return 0


def _check_gpus(names: list[str]) -> int:
    """Fail unless each of these frameworks sees a GPU."""
    from ..frameworks import FRAMEWORKS

    blind = [name for name in names if not FRAMEWORKS[name].gpus(importlib.import_module(name))]
    if blind:
        print(f"error: no GPU is visible to {', '.join(blind)}")
    return 1 if blind else 0


def _rank(job: Job) -> int:
    if job.launcher is None:
        return 0
    for variable in _RANK_VARIABLES[job.launcher]:
        if variable in os.environ:
            return int(os.environ[variable])
    sys.exit(f"error: the launcher set none of {', '.join(_RANK_VARIABLES[job.launcher])}")


def _run_worker(exchange: Exchange, job: Job, rank: int, journal: Journal, temporary: Path) -> int:
    os.environ["HVD_CI_RANK"] = str(rank)
    _load_held_variables(job.held)
    # Not the launcher's pipes: it would wait for any helper that a test leaves holding them.
    output = os.open(exchange.echoed(job, rank), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    if job.project:
        os.environ[PROJECT_VARIABLE] = job.project
    if job.command is not None:
        os.environ["PYTHONFAULTHANDLER"] = "1"
        return become(["bash", "-eo", "pipefail", "-c", job.command])
    if job.project:
        add_project(job.project)
        sys.path.insert(0, str(Path.cwd()))  # As `python -m pytest` does.
        del sys.modules["resource"]  # pytest does not load it, so a project may use the name.
    from .session import run_pytest

    return run_pytest(exchange, job, rank, journal, temporary)


def _load_held_variables(names: list[str]) -> None:
    """Copy the variables that the launcher was not given from the shell that holds them."""
    holder, _, host = os.environ.pop(HOLDER_VARIABLE, "").partition("@")
    if host != os.uname().nodename:  # On another host, the login has them.
        return
    for entry in Path(f"/proc/{holder}/environ").read_bytes().split(b"\0"):
        name, _, value = os.fsdecode(entry).partition("=")
        if name in names:
            os.environ[name] = value
