"""Check what this machine lacks, and say how to get it."""

import os
import shutil
from collections.abc import Iterator

from hvd_ci.engines.registration import DoctorCheck, candidates
from hvd_ci.lock.locker import this_platform
from hvd_ci.lock.solvers import conda
from hvd_ci.lock.solvers.releases import releases
from hvd_ci.runner.gpu.devices import find_gpus
from hvd_ci.support import capacity
from hvd_ci.support.errors import HvdCiError, Unavailable
from hvd_ci.support.files import cache_folder

GB = 10**9
# For one cell with all three frameworks.
DISK_NEEDED, MEMORY_NEEDED = 20 * GB, 4 * GB


def _enough(check: str, have: int, needed: int, what: str, remedy: str) -> DoctorCheck:
    detail = f"{have / GB:.0f} GB {what}"
    if have >= needed:
        return DoctorCheck(check, "ok", detail)
    return DoctorCheck(check, "limited", f"{detail}; a full cell needs {needed // GB}", remedy)


def _machine() -> Iterator[DoctorCheck]:
    yield DoctorCheck("cpu", "ok", f"{capacity.usable_cores()} cores, {this_platform()}")
    yield _enough("memory", capacity.available_memory(), MEMORY_NEEDED, "free", "Use --jobs 1.")
    cache = cache_folder()
    existing = next(folder for folder in (cache, *cache.parents) if folder.exists())
    move = "Set HVD_CI_CACHE to another folder"
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        yield DoctorCheck("cache", "missing", f"{cache} cannot be written", f"{move}.")
    else:
        free = shutil.disk_usage(existing).free
        yield _enough("cache", free, DISK_NEEDED, f"free in {cache}", f"{move}, or `hvd-ci clean`.")
    if shutil.which("git"):
        yield DoctorCheck("git", "ok", "found")
    else:
        remedy = "Install it to build a git ref of Horovod."
        yield DoctorCheck("git", "limited", "not found", remedy)


def _indexes() -> Iterator[DoctorCheck]:
    try:
        if not releases("horovod"):
            raise Unavailable("the index has no horovod", "Check your pip or uv index setting.")
        yield DoctorCheck("python index", "ok", "answers")
    except HvdCiError as error:
        yield DoctorCheck("python index", "missing", error.message, error.remedy)
    try:
        conda.solve(["patch"], this_platform())
        yield DoctorCheck("conda-forge", "ok", "answers")
    except HvdCiError as error:
        yield DoctorCheck("conda-forge", "missing", error.message, error.remedy)


def examine(engine_name: str) -> Iterator[DoctorCheck]:
    yield from _machine()
    for engine in candidates(engine_name):
        yield from engine.doctor_checks(engine.name == engine_name)
    yield from _indexes()
    if gpus := find_gpus():
        yield DoctorCheck("gpus", "ok", f"{len(gpus)} found")
    else:
        remedy = "GPU cells build and pass their CPU tests here; GPU tests need an NVIDIA driver."
        yield DoctorCheck("gpus", "limited", "none found", remedy)
