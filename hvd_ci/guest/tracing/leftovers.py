"""What a job of a fork server leaves outside the project, where the next job would find it."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from typing import Sequence

from .reads import beneath


def _state(path: str) -> tuple[int, ...] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
        return status.st_mode, status.st_ino, status.st_size, status.st_ctime_ns
    return status.st_mode, status.st_ino


class Leftovers:
    def __init__(self, shared: Sequence[str], temporary: Sequence[str]) -> None:
        """Jobs may leave anything in the `shared` folders. The `temporary` are the launch's own."""
        self._shared, self._temporary = beneath(["/proc", *shared]), beneath(temporary)
        self._before: dict[str, tuple[int, ...] | None] = {}
        # A port stays taken for a minute after its last connection.
        self.took_a_port = False

    def note(self, path: str) -> None:
        """Note a path that is about to change."""
        folder, name = os.path.split(path.rstrip("/"))
        if os.path.islink(path):  # The link itself may be meant.
            self._note(os.path.join(os.path.realpath(folder), name))
        self._note(os.path.realpath(path))

    def _note(self, path: str) -> None:
        if path not in self._before and not f"{path}/".startswith(self._shared):
            # A new folder may have come by a move, with all that it holds.
            above = path
            while above and above not in self._before:
                above = above.rpartition("/")[0]
            self._before[path] = None if above and not self._before[above] else _state(path)

    def remove(self) -> bool:
        """Remove the job's temporary files, and return whether all is then as it was."""
        for path, before in sorted(self._before.items(), reverse=True):
            # A folder on its way may have become a link into the project.
            folder = os.path.dirname(path)
            if (
                before is None
                and path.startswith(self._temporary)
                and os.path.realpath(folder) == folder
            ):
                for remove in (os.unlink, os.rmdir):
                    with suppress(OSError):
                        remove(path)
        return not self.took_a_port and all(
            _state(path) == before for path, before in self._before.items()
        )
