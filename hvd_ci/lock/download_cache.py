"""Check and list the unpacked downloads of uv and conda.

Both link them into an image unchecked, so an edit in one image would reach the next:
https://github.com/astral-sh/uv/issues/10579

Each download is stamped once it is known to be good. One with no stamp is read, and compared with
the hashes that its own package lists.
"""

import base64
import csv
import json
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from hvd_ci.guest.build import uv_cache
from hvd_ci.lock.lockfile import CondaPackage, Lock, LockedPackage
from hvd_ci.support import digests, fingerprint, progress
from hvd_ci.support.cache_layout import FOLDERS, own_entries
from hvd_ci.support.cache_use import mark_used
from hvd_ci.support.files import key_lock, make_folder, make_room, remove_tree, write_atomically

_FOLDERS = [Path(each.path).name for each in FOLDERS if each.path.startswith("downloads/")]


class DownloadCache:
    """The cache's folder of downloads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._uv = folder / "uv"
        # What was there before this run downloaded anything.
        self._older: set[Path] | None = None
        self._guard = threading.Lock()

    def _of_conda(self, packages: Iterable[CondaPackage]) -> list[Path]:
        named = (self.folder / "conda" / f"{p.name}-{p.version}-{p.build}" for p in packages)
        return [path for path in dict.fromkeys(named) if os.path.lexists(path)]

    def _of_lock(self, lock: Lock) -> list[Path]:
        return [*self._of_conda(_conda_packages(lock)), *self._wheels(lock)]

    def _wheels(self, lock: Lock) -> list[Path]:
        """List the unpacked wheels that a build of this lock may use."""
        wanted = {canonicalize_name(package.name) for package in _python_packages(lock)}
        wheels = []
        for wheel in uv_cache.unpacked_wheels(self._uv):
            names = {canonicalize_name(name.rpartition("-")[0]) for name in _releases(wheel)}
            # A wheel that has lost its name may be any.
            if not names or names & wanted:
                wheels.append(wheel)
        return wheels

    def _stamp(self, entry: Path) -> Path:
        return self.folder / "stamps" / entry.name

    def _is_new(self, entry: Path) -> bool:
        """Return whether this run has just downloaded it, and so checked it against a lock."""
        return entry not in (self._older or ()) and not self._stamp(entry).exists()

    def check(self, lock: Lock) -> None:
        """Drop those of this lock's downloads that have changed, so that they are fetched again."""
        self._check(self._of_lock(lock))

    def mark_used(self, lock: Lock) -> None:
        """Note that this lock's downloads were just used, so that the size limit keeps them."""
        packages = _python_packages(lock)
        wanted = {canonicalize_name(f"{each.name}-{each.version}") for each in packages}
        for wheel in self._wheels(lock):
            if wanted.intersection(map(canonicalize_name, _releases(wheel))):
                mark_used(wheel)
        for package in packages:
            mark_used(*uv_cache.builds_of(self._uv, package.name, package.version))
        mark_used(*self._of_conda(_conda_packages(lock)))

    def evictable(self) -> Iterator[list[Path]]:
        """List groups of paths that can each be removed alone. A client then fetches it again."""
        for entry in self._unpacked():
            yield [entry, self._stamp(entry)]
        for entry in (*uv_cache.all_builds(self._uv), *uv_cache.index_pages(self._uv)):
            yield [entry]
        if repodata := own_entries(self.folder / "repodata"):
            yield repodata

    def _unpacked(self) -> list[Path]:
        conda = filter(Path.is_dir, own_entries(self.folder / "conda"))
        return [*filter(_releases, uv_cache.unpacked_wheels(self._uv)), *conda]

    def everything(self) -> list[Path]:
        """List all that hvd-ci and its clients wrote here."""
        stamps = filter(Path.is_file, map(self._stamp, self._unpacked()))
        return [*stamps, *(entry for name in _FOLDERS for entry in own_entries(self.folder / name))]

    def check_conda(self, packages: Iterable[CondaPackage]) -> None:
        self._check(self._of_conda(packages))

    def _check(self, entries: Iterable[Path]) -> None:
        damaged = 0
        with self._guard, key_lock("downloads"):
            for name in _FOLDERS:
                make_folder(self.folder / name)
            for bucket in uv_cache.buckets(self._uv):
                make_folder(bucket)
            if self._older is None:
                self._older = {*uv_cache.unpacked_wheels(self._uv), *self.folder.glob("conda/*")}
            for entry in entries:
                if os.path.lexists(entry) and not self._is_new(entry) and not self._is_clean(entry):
                    self._drop(entry)
                    self._older.discard(entry)
                    damaged += 1
        if damaged:
            progress.warn(f"fetching {damaged} of the stored downloads again, which had changed")

    def _is_clean(self, entry: Path) -> bool:
        """Check a download against its stamp, or else against its own hashes, and stamp it."""
        try:
            now = _fingerprint(entry)
            if self._stamp(entry).is_file() and self._stamp(entry).read_bytes() == now.encode():
                return True
            if self._stamp(entry).exists():
                return False
            listed = _conda_hashes(entry) if entry.parent.name == "conda" else _wheel_hashes(entry)
            if any(digests.of_file(entry / path) != digest for path, digest in listed):
                return False
        except (OSError, ValueError, KeyError, TypeError, csv.Error):
            return False
        write_atomically(self._stamp(entry), now)
        return True

    def stamp_new(self, lock: Lock, conda: Iterable[CondaPackage]) -> None:
        """Stamp what this run has just downloaded.

        Some wheels, torch's among them, list a wrong hash, and would never pass without this.
        """
        for entry in filter(self._is_new, [*self._of_conda(conda), *self._wheels(lock)]):
            with suppress(FileNotFoundError):
                write_atomically(self._stamp(entry), _fingerprint(entry))

    def _drop(self, entry: Path) -> None:
        # In one move, since a client takes half an entry for a whole one.
        aside = entry.with_name(f".{entry.name}.dropped")
        remove_tree(aside)
        with suppress(FileNotFoundError, NotADirectoryError):
            entry.rename(aside)
        remove_tree(self._stamp(entry))
        remove_tree(aside)

    def replace(self, fresh: Path, locks: Sequence[Lock]) -> None:
        """Move in what a rebuild downloaded for these locks, in the place of what was stored."""
        new = {entry for lock in locks for entry in DownloadCache(fresh)._of_lock(lock)}
        if not new:
            return
        releases = {name for entry in new for name in _releases(entry)}
        with key_lock("downloads"):
            for wheel in uv_cache.unpacked_wheels(self._uv):
                if releases & _releases(wheel):
                    self._drop(wheel)
            for entry in new:
                self._drop(target := self.folder / entry.relative_to(fresh))
                entry.rename(make_folder(target.parent) / target.name)
            # The clients' own notes of where those are and what hash they have, and our stamps.
            notes = [fresh / "conda" / f"{entry.name}.lock" for entry in new]
            notes += [fresh / "stamps" / entry.name for entry in new]
            notes += uv_cache.pointers(fresh / "uv")
            notes += [path for path in fresh.glob("horovod/*/*") if path.suffix != ".lock"]
            for path in notes:
                if path.is_symlink() or path.is_file():
                    path.replace(make_room(self.folder / path.relative_to(fresh)))


def _python_packages(lock: Lock) -> list[LockedPackage]:
    return [*lock.packages, *(tool for tools in lock.backends.values() for tool in tools)]


def _conda_packages(lock: Lock) -> list[CondaPackage]:
    return [package for group in lock.conda.values() for package in group]


def _releases(wheel: Path) -> set[str]:
    """Return an unpacked wheel's NAME-VERSION, or nothing if the folder is not a wheel."""
    return {path.stem for path in wheel.glob("*.dist-info")}


def _fingerprint(entry: Path) -> str:
    return fingerprint.of_listing(fingerprint.listing(entry))


def _conda_hashes(entry: Path) -> Iterator[tuple[str, str]]:
    for file in json.loads((entry / "info/paths.json").read_bytes())["paths"]:
        if file["path_type"] == "hardlink" and "sha256" in file:
            yield file["_path"], bytes.fromhex(file["sha256"]).hex()


def _wheel_hashes(entry: Path) -> Iterator[tuple[str, str]]:
    (record,) = entry.glob("*.dist-info/RECORD")
    rows = [row for row in csv.reader(record.read_text("utf-8").splitlines()) if row]
    files = {str(path.relative_to(entry)) for path in entry.rglob("*") if not path.is_dir()}
    if files - {row[0] for row in rows}:
        raise ValueError("uv installs every file that it finds, listed or not")
    for path, digest, _ in rows:
        if digest.startswith("sha256="):
            yield path, base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "==").hex()
