"""Copy a suite's `data` where nothing can be mounted, and notice if the suite writes there."""

import shutil
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from hvd_ci.engines.protocol import CannotMount, Mount
from hvd_ci.runner.project.views import scratch_for_copies
from hvd_ci.runner.project.write_back import States, states_in
from hvd_ci.support.errors import Unavailable


class DataCopies:
    def __init__(self, held: ExitStack) -> None:
        self._held = held
        self._copying = threading.Lock()
        # The copy of each source, and how each copy stood when it was made.
        self._copies: dict[Path, Path] = {}
        self._as_made: dict[Path, States] = {}

    def of(self, mount: Mount) -> Mount:
        """Return the mount with an unchanged copy as its source."""
        if mount.source == mount.target:
            raise CannotMount(
                f"{mount.target} is data, and only a mount could keep a suite from writing there",
                "Give it another `path`, or remove the entry: the folder is in the project anyway.",
            )
        with self._copying:
            copy = self._copies.get(mount.source)
            if not copy or self._is_changed(copy):
                copy = self._copies[mount.source] = self._copy(mount.source)
        return Mount(copy, mount.target)

    def written(self, mounts: Sequence[Mount]) -> Path | None:
        """Return the target of the first of these mounts whose copy has been changed."""
        copies = (each for each in mounts if each.source in self._as_made)
        return next((each.target for each in copies if self._is_changed(each.source)), None)

    def _is_changed(self, copy: Path) -> bool:
        return states_in(copy.parent) != self._as_made[copy]

    def _copy(self, source: Path) -> Path:
        copy = self._held.enter_context(scratch_for_copies()) / "data"
        try:
            if source.is_dir():
                shutil.copytree(source, copy, ignore_dangling_symlinks=True)
            else:
                shutil.copy2(source, copy)
        except OSError as error:
            raise Unavailable(
                f"this machine allows no mounts, and {source} cannot be copied: {error}"[:500],
                "Use --engine docker, or set HVD_CI_CACHE to a folder with room for the data.",
            ) from None
        self._as_made[copy] = states_in(copy.parent)
        return copy
