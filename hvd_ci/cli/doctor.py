"""What this machine lacks, and how to get it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from hvd_ci.engines.docker import buildkit
from hvd_ci.engines.docker.engine import DockerEngine
from hvd_ci.engines.host import launches, overlay
from hvd_ci.recipe import conda
from hvd_ci.recipe.lock import this_platform
from hvd_ci.recipe.releases import releases
from hvd_ci.runner.gpus import find_gpus
from hvd_ci.support import capacity, settings
from hvd_ci.support.errors import HvdCiError, Unavailable
from hvd_ci.support.files import cache_folder

GB = 10**9
# For one cell with all three frameworks.
DISK_NEEDED, MEMORY_NEEDED = 20 * GB, 4 * GB
OLDEST_DOCKER = (20, 10)
_GET_DOCKER = (
    "Cells run on the host engine meanwhile. For images, install Docker 20.10 or later, or on "
    'Debian or Ubuntu run, in a clone of hvd-ci: eval "$(sudo scripts/start-engine)".'
)


@dataclass(frozen=True)
class Finding:
    check: str
    # "missing" stops every build; "limited" stops only some uses.
    status: Literal["ok", "limited", "missing"]
    detail: str
    remedy: str = ""


def _enough(check: str, have: int, needed: int, what: str, remedy: str) -> Finding:
    detail = f"{have / GB:.0f} GB {what}"
    if have >= needed:
        return Finding(check, "ok", detail)
    return Finding(check, "limited", f"{detail}; a full cell needs {needed // GB}", remedy)


def _machine() -> Iterator[Finding]:
    yield Finding("cpu", "ok", f"{capacity.usable_cores()} cores, {this_platform()}")
    yield _enough("memory", capacity.available_memory(), MEMORY_NEEDED, "free", "Use --jobs 1.")
    cache = cache_folder()
    existing = next(folder for folder in (cache, *cache.parents) if folder.exists())
    move = "Set HVD_CI_CACHE to another folder"
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        yield Finding("cache", "missing", f"{cache} cannot be written", f"{move}.")
    else:
        free = shutil.disk_usage(existing).free
        yield _enough("cache", free, DISK_NEEDED, f"free in {cache}", f"{move}, or `hvd-ci clean`.")
    if shutil.which("git"):
        yield Finding("git", "ok", "found")
    else:
        yield Finding("git", "limited", "not found", "Install it to build a git ref of Horovod.")


def _docker(required: bool) -> Iterator[Finding]:
    lacking: Literal["limited", "missing"] = "missing" if required else "limited"
    try:
        engine = DockerEngine()
    except Unavailable as error:
        yield Finding("docker", lacking, error.message, _GET_DOCKER)
        return
    version = engine.client.version()["Version"]
    if tuple(int(part) for part in version.split(".")[:2] if part.isdigit()) < OLDEST_DOCKER:
        yield Finding("docker", "missing", f"engine {version}", "Upgrade to 20.10 or later.")
    else:
        yield Finding("docker", "ok", f"engine {version}")
    try:
        buildkit.require()
        yield Finding("buildkit", "ok", "the docker command can build")
    except Unavailable as error:
        yield Finding("buildkit", "missing", error.message, error.remedy)
    base = settings.base_image()
    if engine.client.images.list(base):
        yield Finding("base image", "ok", base)
    else:
        remedy = "Where nothing can be pulled, `scripts/start-engine --local-base` makes one."
        yield Finding("base image", "limited", f"{base} will have to be pulled", remedy)
    if subprocess.run("docker compose version", shell=True, capture_output=True).returncode:
        remedy = "Install Docker's Compose plugin to use images/compose.yaml; hvd-ci needs none."
        yield Finding("compose", "limited", "not found", remedy)
    else:
        yield Finding("compose", "ok", "found")


def _isolation() -> Finding:
    chosen = launches.isolation()
    why = f"{launches.ISOLATION} is copy" if chosen == "copy" else overlay.refusal()
    if not why:
        return Finding("isolation", "ok", "each launch on the host engine gets an overlay")
    if chosen == "overlay":
        return Finding(
            "isolation", "missing", f"no overlay ({why})", f"Unset {launches.ISOLATION}."
        )
    return Finding(
        "isolation",
        "limited",
        f"each launch on the host engine gets a copy of its image ({why})",
        "Copies need more disk and time. An overlay needs the right to mount or to make a user "
        "namespace, and a TMPDIR on a local disk.",
    )


def _indexes() -> Iterator[Finding]:
    try:
        if not releases("horovod"):
            raise Unavailable("the index has no horovod", "Check your pip or uv index setting.")
        yield Finding("python index", "ok", "answers")
    except HvdCiError as error:
        yield Finding("python index", "missing", error.message, error.remedy)
    try:
        conda.solve(["patch"], this_platform())
        yield Finding("conda-forge", "ok", "answers")
    except HvdCiError as error:
        yield Finding("conda-forge", "missing", error.message, error.remedy)


def examine(engine_name: str) -> Iterator[Finding]:
    yield from _machine()
    if engine_name != "host":
        yield from _docker(required=engine_name == "docker" or sys.platform != "linux")
    if engine_name != "docker" and sys.platform == "linux":
        yield _isolation()
    yield from _indexes()
    if gpus := find_gpus():
        yield Finding("gpus", "ok", f"{len(gpus)} found")
    else:
        remedy = "GPU cells build and pass their CPU tests here; GPU tests need an NVIDIA driver."
        yield Finding("gpus", "limited", "none found", remedy)
