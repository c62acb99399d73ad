"""Prepare a runner for a job, and keep its disk from filling."""

import os
import shutil
from pathlib import Path

from hvd_ci.build import history
from hvd_ci.build.disk import GB
from hvd_ci.ci.actions import context
from hvd_ci.engines.choose import choose_engine
from hvd_ci.lock.download_cache import DownloadCache
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import cache_folder, remove_tree

# A cell with CUDA asks for about 19 GB.
ROOM_FOR_A_CELL = 25 * GB


def set_up() -> None:
    """Choose the engine, and name the folders that GitHub's cache has to carry."""
    if programs := os.environ.get("UV_TOOL_BIN_DIR"):
        context.append("GITHUB_PATH", f"{programs}\n")
    context.set_values("GITHUB_ENV", {"HVD_CI_ENGINE": engine_name()})
    cache = cache_folder()
    context.set_values(
        "GITHUB_OUTPUT",
        {
            "compiled": _unless_kept(cache / "extensions", cache / "ccache"),
            "passes": _unless_kept(cache / "passes"),
        },
    )


def _unless_kept(*folders: Path) -> str:
    # A runner that keeps its cache needs no copy of it, and another job may be using it.
    return "" if folders[0].is_dir() else "\n".join(map(str, folders))


def engine_name() -> str:
    """Return the runner's own choice, or else the repository's. Jobs pass images on."""
    name = os.environ.get("HVD_CI_ENGINE") or os.environ.get("HVD_CI_DEFAULT_ENGINE") or "docker"
    if name not in ("docker", "podman"):
        raise BadInput(
            f"the workflow cannot use the engine {name!r}",
            "Set HVD_CI_ENGINE, on this runner or as a repository variable, to docker or podman.",
        )
    return name


def make_room() -> None:
    """Remove the finished cells' images if the next cell may not fit. What was compiled stays.

    Only for a machine that runs nothing else.
    """
    engine = choose_engine(engine_name())
    free = shutil.disk_usage(engine.storage() or cache_folder()).free
    if free >= ROOM_FOR_A_CELL:
        return
    progress.say(f"{free / GB:.0f} GB are left, so the images of finished cells are removed")
    for note in history.notes():
        engine.remove(note.image)
        history.forget(note.image)
    engine.prune(True)
    for entry in DownloadCache(cache_folder() / "downloads").everything():
        remove_tree(entry)
