"""Stop before a build that would fill the disk."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hvd_ci.build import history
from hvd_ci.engines.protocol import ImageKeeper
from hvd_ci.recipe.recipe import Recipe
from hvd_ci.support.errors import Unavailable

GB = 10**9
# A wheel unpacks to about 2.5 times its size in a layer, and may be kept in the download cache too.
GROWTH = 5
WORKING_SPACE = GB


class DiskBudget:
    """The free space that parallel builds share. A download counts once for all its cells."""

    def __init__(self, engine: ImageKeeper, rebuild: bool = False) -> None:
        self._engine = engine
        self._counted: set[tuple[str, str]] | None = set() if rebuild else None
        self._promised = 0
        self._changed = threading.Condition()

    def _new_downloads(self, recipe: Recipe) -> dict[tuple[str, str], int]:
        if self._counted is None:
            notes = (note for note in history.notes() if note.engine == self._engine.name)
            self._counted = {item for note in notes for item in note.inputs.items()}
        sizes = {package.name: package.size for package in recipe.lock.packages}
        for env, packages in recipe.lock.conda.items():
            sizes[f"conda {env}"] = sum(package.size for package in packages)
        wanted = {(name, recipe.inputs[name]): size for name, size in sizes.items()}
        return {item: size for item, size in wanted.items() if item not in self._counted}

    def _needed(self, recipe: Recipe) -> int:
        return WORKING_SPACE + GROWTH * sum(self._new_downloads(recipe).values())

    @contextmanager
    def reserve(self, recipe: Recipe) -> Iterator[None]:
        """Hold the space that this build may need.

        Wait while other builds may be using it, and fail if it is short even without them.
        """
        storage = None if os.environ.get("HVD_CI_SKIP_DISK_CHECK") else self._engine.storage()
        with self._changed:
            while storage:
                free, needed = shutil.disk_usage(storage).free, self._needed(recipe)
                if free - self._promised >= needed:
                    break
                if not self._promised:
                    raise Unavailable(
                        f"this cell may need {needed / GB:.1f} GB in {storage}, "
                        f"which has {free / GB:.1f} GB left",
                        "Free some space (`hvd-ci clean`), or set HVD_CI_SKIP_DISK_CHECK=1 to try.",
                    )
                self._changed.wait()
            needed, new = self._needed(recipe), self._new_downloads(recipe)
            self._counted = {*(self._counted or ()), *new}
            self._promised += needed
        try:
            yield
        finally:
            with self._changed:
                self._promised -= needed
                self._changed.notify_all()
