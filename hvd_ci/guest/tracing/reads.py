"""The paths that a launch has used, each as it was when the launch first came to it."""

from __future__ import annotations

import copy
import os
import re
from contextlib import suppress
from typing import Iterator, Sequence

from . import states
from .states import CONTENT, KIND, LISTING, OF_WHEEL

MOST_PATHS = 200_000
_DEEPEST_LINK = 8


def beneath(folders: Sequence[str]) -> tuple[str, ...]:
    return tuple(os.path.join(folder, "") for folder in folders)


def _links_on(path: str, depth: int = 0) -> Iterator[str]:
    """Yield each link that the kernel follows on its way along the path."""
    folder = "/"
    for name in path.split("/"):
        step = os.path.join(folder, name)
        if os.path.islink(step) and depth < _DEEPEST_LINK:
            yield step
            yield from _links_on(os.path.join(folder, os.readlink(step)), depth + 1)
        folder = os.path.realpath(step)


class Reads:
    def __init__(
        self,
        project: Sequence[str],
        ours: str,
        private: Sequence[str] | None,
        named: Sequence[str],
        wheel_files: Sequence[str],
    ) -> None:
        """Count the paths in the `project` folders, except hvd-ci's own, which `ours` matches.

        Other paths count unless they are `private`. None stands for a container, where all are.
        """
        self._project, self._private = beneath(project), beneath(private or ())
        self._in_container = private is None
        self._is_ours = re.compile(ours, re.DOTALL).match
        self._counted: dict[str, list[str]] = {}
        self._real_folders: dict[str, str] = {}
        self._stamps: dict[str, str] = {}
        self._changed: set[str] = set()
        self._overwritten: set[str] = set()
        self._hashed = 0
        self._wheel_files = frozenset(wheel_files)
        self._wheel_basenames = frozenset(map(os.path.basename, wheel_files))
        # By use, and then by path.
        self.states: dict[str, dict[str, str]] = {KIND: {}, CONTENT: {}, LISTING: {}, OF_WHEEL: {}}
        # Why they are not all that it read.
        self.gap = ""
        # From then on, where a path leads is worked out anew each time.
        self.links_may_move = False
        # Files that count by their kind until they are opened, such as pytest's arguments.
        self.named = set(named)

    def copy(self) -> Reads:
        """Return a record that goes on from this one, for a fork."""
        fork = copy.copy(self)
        vars(fork).update({name: copy.copy(value) for name, value in vars(self).items()})
        fork.states = {use: dict(paths) for use, paths in self.states.items()}
        # A job may have moved a link.
        fork._counted, fork._real_folders, fork.links_may_move = {}, {}, False
        return fork

    def look(self, path: str, use: str = CONTENT) -> None:
        for each in self._counting(path):
            if each not in self.states[use] and each not in self._overwritten:
                self.states[use][each] = states.state_of(use, each, self._digest)

    def _look_in_wheel(self, path: str) -> None:
        """Note an installed file by the end of its path, wherever pip has put it."""
        parts = path.split("/")
        if parts[-1] in self._wheel_basenames:
            endings = ("/".join(parts[at:]) for at in range(len(parts)))
            self.states[OF_WHEEL].update(dict.fromkeys(self._wheel_files.intersection(endings), ""))

    def list_folder(self, path: str) -> None:
        for each in self._counting(path):
            if each not in self.states[LISTING]:
                listing = states.listing_of(
                    each, lambda name: bool(self._is_ours(f"{path}/{name}"))
                )
                self.states[LISTING][each] = states.state_of_listing(listing)

    def change(self, path: str) -> None:
        self.look(os.path.dirname(path.rstrip("/")))
        self.look(path)
        self._changed.update(self._counting(path))

    def overwrite(self, path: str) -> None:
        """Note an overwritten path. What the launch reads there from now on is its own work."""
        if os.path.isdir(path):
            self.look(path)
        self.look(os.path.dirname(path))
        self._changed.update(self._counting(path))
        self._overwritten.update(self._counting(path))

    def move(self, old: str, new: str) -> None:
        self.change(old)
        # What it holds would be read under another name, and never recorded under this one.
        if any(self.states[CONTENT].get(each) == "folder" for each in self._counting(old)):
            self.gap = f"it moved the folder {old}"
        self.overwrite(new)

    def finish(self) -> None:
        for path, before in self._stamps.items():
            now = ""
            with suppress(OSError):
                now = states.stamp(os.stat(path))
            if now != before and self._changed.isdisjoint(self._counting(path)):
                self.gap = f"{path} changed while it ran"

    def _counting(self, path: str) -> list[str]:
        """Return the path and where its links lead, as far as those count."""
        if path not in self._counted or self.links_may_move:
            if len(self._counted) >= MOST_PATHS:
                self.gap = f"it used over {MOST_PATHS:,} paths"
                return []
            # `..` after a link does not undo the link, so such a path cannot be shortened.
            named, real = path if "/.." in path else os.path.normpath(path), self._real(path)
            for link in filter(self._counts, _links_on(path) if named != real else ()):
                if link not in self.states[CONTENT]:
                    self.states[KIND].setdefault(link, states.state_of(KIND, link, self._digest))
            if self._wheel_files:
                self._look_in_wheel(real)
            # Such a file, as /etc/mtab is, reads differently in each process.
            both = () if real.startswith("/proc/") else dict.fromkeys((named, real))
            self._counted[path] = list(filter(self._counts, both))
        return self._counted[path]

    def _real(self, path: str) -> str:
        """Resolve a path as `realpath` does, but each folder only once."""
        folder, _, name = path.rpartition("/")
        if self.links_may_move or name in ("", ".", "..") or os.path.islink(path):
            return os.path.realpath(path)
        if folder not in self._real_folders:
            self._real_folders[folder] = self._real(folder or "/").rstrip("/")
        return f"{self._real_folders[folder]}/{name}"

    def _counts(self, path: str) -> bool:
        folder = os.path.normpath(path) + "/"
        if folder.startswith(self._project) and not self._is_ours(path):
            return True
        return not (self._in_container or folder.startswith(self._private) or self._is_ours(path))

    def _digest(self, path: str, status: os.stat_result) -> str | None:
        self._stamps[path] = states.stamp(status)
        if self._hashed + status.st_size > states.MOST_BYTES_HASHED:
            return None
        self._hashed += status.st_size
        return states.digest_of(path)
