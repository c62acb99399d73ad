"""Store a cell's project wheels, and take them while nothing that their build read has changed."""

import csv
import json
import os
import re
import shutil
import uuid
import zipfile
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hvd_ci.engines.protocol import ContainerEngine, Launch
from hvd_ci.guest.harness.protocol.job import Exchange
from hvd_ci.guest.project.main import PREFIX, UNPACKED
from hvd_ci.guest.tracing import states
from hvd_ci.matrix.model import Cell
from hvd_ci.runner.launch.watch import LaunchContext
from hvd_ci.runner.plan.targets import likely_test_files
from hvd_ci.runner.project.build_copy import LARGEST_COPIED, ProjectCopy, history_of
from hvd_ci.runner.project.folders import ProjectFiles
from hvd_ci.runner.reuse.key import WheelContents, wheels_key
from hvd_ci.runner.reuse.reads import TRACER, CurrentFiles, PathStates, Reads, write_request
from hvd_ci.runner.reuse.store import MOST_STATES
from hvd_ci.support import fingerprint
from hvd_ci.support.cache_use import mark_used
from hvd_ci.support.errors import HvdCiError
from hvd_ci.support.files import cache_folder, make_folder, remove_tree

_RECORD = "built.json"
# A build that opens one of these takes its version from git.
_OF_HISTORY = (".git/HEAD", ".git_archival.txt")


@dataclass
class Built:
    """What is known of the wheels in a folder."""

    # The folder of each distribution.
    sources: dict[str, str] = field(default_factory=dict)
    # The digest of each file, by its name in a wheel.
    files: dict[str, str] = field(default_factory=dict)
    # By the project's own paths. None if the build may have read more.
    reads: PathStates | None = field(default_factory=dict)
    # By repository, where a build asked for it.
    history: dict[str, str] = field(default_factory=dict)


class WheelStore:
    def __init__(
        self, root: Path, cell: Cell, context: LaunchContext, files: ProjectFiles, can_mount: bool
    ) -> None:
        self.can_mount = can_mount
        self._root, self._cell, self._context, self._files = root, cell, context, files
        self._current = CurrentFiles(root, files)

    @cached_property
    def _folder(self) -> Path:
        key = wheels_key(self._root, self._cell, self._context.runner, self._context.image)
        return cache_folder() / "projects" / key

    def traced(self, launch: Launch, copy: ProjectCopy, folder: Path) -> Launch:
        """Return the launch of a build, which then answers into `folder` with what it read."""
        # Nothing is left out as hvd-ci's own, since the copy itself may lie in the cache.
        files = replace(self._files, folders=(copy.top, *copy.needs), ours=re.compile("$^"))
        container = isinstance(self._context.runner, ContainerEngine)
        own = replace(launch, writable=(), readable=launch.writable)
        # setuptools looks at each test file, for a source package that is not being made.
        write_request(Exchange(folder), own, files, container, likely_test_files(copy.folder))
        return replace(launch, argv=(*launch.argv, *TRACER, str(folder)))

    def take(self, wheels: Path) -> Built | None:
        """Copy stored wheels to the new folder `wheels`, if any still hold."""
        for entry in self._entries():
            try:
                built = Built(**json.loads((entry / _RECORD).read_bytes()))
                if self._holds(built) and fingerprint.is_sealed(entry):
                    shutil.copytree(entry / "wheels", wheels)
                    mark_used(entry)
                    return built
            except (OSError, ValueError, TypeError, AttributeError):
                remove_tree(wheels)  # The entry is damaged, or another run has just removed it.
        return None

    def unpack_like_earlier(self, wheels: Path, built: Built) -> bool:
        """Unpack new wheels as pip did stored ones that differ only in what their modules say.

        Those have been checked, and have the same metadata. Return False if there are none.
        """
        outline = WheelContents.of(built.files).outline
        for entry in self._entries():
            try:
                earlier = Built(**json.loads((entry / _RECORD).read_bytes())).files
                if WheelContents.of(earlier).outline == outline and fingerprint.is_sealed(entry):
                    shutil.copytree(entry / "wheels" / UNPACKED, wheels / UNPACKED)
                    for wheel in wheels.glob("*.whl"):
                        _replace_files(wheel, wheels / UNPACKED, earlier, built.files)
                    shutil.copy(entry / "wheels" / PREFIX, wheels)
                    return True
            except (OSError, ValueError, TypeError, AttributeError, StopIteration):
                remove_tree(wheels / UNPACKED)
        return False

    def add(self, wheels: Path, built: Built) -> None:
        if built.reads is None:
            return
        with suppress(OSError, HvdCiError):  # The next run builds them again.
            entry = make_folder(self._folder / uuid.uuid4().hex)
            (entry / _RECORD).write_text(json.dumps(asdict(built)))
            shutil.copytree(wheels, entry / "wheels")
            fingerprint.seal(entry)
        for old in self._entries()[MOST_STATES:]:
            remove_tree(old)

    def note(self, built: Built, copy: ProjectCopy, reads: Reads, copied_at_ns: int) -> None:
        """Add what a build read in a copy, as the state of the files that it is a copy of."""
        top = copy.needs[0]
        if reads.gap or built.reads is None:
            built.reads = None
            return
        seen = reads.states.get(states.CONTENT, {})
        if any(seen.get(f"{copy.top}/{name}", "absent") != "absent" for name in _OF_HISTORY):
            built.history[str(top)] = copy.history
        for use, paths in reads.states.items():
            for path, state in paths.items():
                inside = f"{path}/".startswith(f"{copy.top}/")
                original = f"{top}{path.removeprefix(str(copy.top))}" if inside else path
                # Hashing a data set or a compiler would slow every run.
                stamped = not original.startswith(str(top)) or _is_large(original)
                now = self._current.state(use, original, stamped=stamped)
                built.reads.setdefault(use, {})[original] = now
                if now != state and _changed_at_ns(Path(original)) >= copied_at_ns:
                    built.reads = None
                    return

    def _holds(self, built: Built) -> bool:
        if built.reads is None or self._current.first_change(built.reads, ()):
            return False
        return all(history_of(Path(top)) == was for top, was in built.history.items())

    def _entries(self) -> list[Path]:
        """List the entries, the one used last first."""
        with suppress(OSError):
            return sorted(self._folder.iterdir(), key=lambda each: -each.lstat().st_mtime_ns)
        return []


def _replace_files(wheel: Path, unpacked: Path, old: dict[str, str], new: dict[str, str]) -> None:
    """Write a wheel's changed files over those that pip installed, and bring RECORD up to date."""
    with zipfile.ZipFile(wheel) as packed:
        name = next(each for each in packed.namelist() if each.endswith(".dist-info/RECORD"))
        record = next(each for each in unpacked.rglob("RECORD") if each.match(name))
        rows, listed = _rows(record.read_bytes()), _rows(packed.read(name))
        for name in (each for each in packed.namelist() if old.get(each) != new.get(each)):
            file = record.parents[1] / name
            file.write_bytes(packed.read(name))
            file.chmod(0o755 if new[name].endswith(" executable") else 0o644)
            rows.update({name: listed[name]} if name in listed else {})
    with record.open("w", encoding="utf-8", newline="") as written:
        csv.writer(written).writerows(rows.values())


def _rows(record: bytes) -> dict[str, list[str]]:
    return {row[0]: row for row in csv.reader(record.decode().splitlines()) if row}


def _is_large(path: str) -> bool:
    with suppress(OSError):
        return Path(path).stat().st_size > LARGEST_COPIED
    return False


def _changed_at_ns(path: Path) -> int:
    """Return when a path last changed, or for a missing one the nearest folder above it."""
    return next(each.lstat().st_ctime_ns for each in (path, *path.parents) if os.path.lexists(each))
