"""Working copies of images, for machines that allow no overlay.

A launch has one to itself. The next launch to take it first puts back what differs, so only the
first pays for a whole copy, and there are only as many as there were launches at once.
"""

import itertools
import mmap
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from hvd_ci.engines.host import images
from hvd_ci.support import fingerprint
from hvd_ci.support.cache_layout import own_entries
from hvd_ci.support.errors import Unavailable
from hvd_ci.support.files import make_folder, make_room, remove_tree, try_lock, write_atomically


class CopyManifest(BaseModel):
    """What a working copy held when it was last restored."""

    seal: str = ""
    # By path: which file of an image it was copied from, and how it then stood here.
    origins: dict[str, str] = {}
    states: dict[str, str] = {}


def _folder(images_folder: Path) -> Path:
    """Return the folder of copies.

    Its name is as long as `host`, so that one path can replace the other inside a binary.
    """
    return images_folder.with_name("work")


def _origin(status: os.stat_result) -> str:
    """Identify a file across images.

    Images share most files by hard links, so a copy of one is most of a copy of the next.
    """
    inode = "" if stat.S_ISDIR(status.st_mode) else status.st_ino
    return f"{fingerprint.signature(status)} {inode}"


def _state(status: os.stat_result) -> str:
    """Identify a file's content by its inode's change time too, which no program can set back."""
    changed = "" if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns
    return f"{_origin(status)} {changed}"


def _states(copy: Path) -> dict[str, str]:
    try:
        return {path: _state(status) for path, status in fingerprint.listing(copy).items()}
    except OSError:
        remove_tree(copy)
        return {}


@contextmanager
def _lease(copy: Path) -> Iterator[int | None]:
    with make_room(copy.with_suffix(".lock")).open("a") as lock:
        yield lock.fileno() if try_lock(lock) else None


def _is_copy_of(copy: Path, root: Path) -> bool:
    with suppress(OSError):
        return copy.with_suffix(".image").read_bytes() == root.name.encode()
    return False


@contextmanager
def leased(root: Path, tag: images.Tag) -> Iterator[tuple[Path, int]]:
    """Reserve a copy of the verified image for the block. Give it with its lock's descriptor."""
    folder = make_folder(_folder(root.parent))
    made = [path for path in own_entries(folder) if not path.suffix]
    new = (folder / f"{number:0{len(root.name)}x}" for number in itertools.count())
    for copy in itertools.chain(sorted(made, key=lambda c: not _is_copy_of(c, root)), new):
        with _lease(copy) as lock:
            if lock is not None:
                _restore(copy, root, tag)
                yield copy, lock
                return


def _restore(copy: Path, root: Path, tag: images.Tag) -> None:
    """Make a copy equal to the image, by replacing only what differs."""
    manifest = CopyManifest()
    with suppress(OSError, ValueError):
        manifest = CopyManifest.model_validate_json(copy.with_suffix(".json").read_bytes())
    if copy.is_symlink():
        copy.unlink()
    states = _states(copy)
    untouched = states and states == manifest.states
    if untouched and manifest.seal == tag.seal and _is_copy_of(copy, root):
        return
    files = images.verified_files(root, tag) if tag.seal else fingerprint.listing(root)
    if files is None:
        raise Unavailable(
            f"the image of {tag.cell} has changed since it was verified",
            "Run the command again, which makes the image again.",
        )
    origins = {path: _origin(status) for path, status in files.items()}
    remove_tree(copy.with_suffix(".json"))
    for path, state in states.items():
        same_origin = origins.get(path, "") == manifest.origins.get(path)
        if state != manifest.states.get(path) or not same_origin:
            remove_tree(copy / path)
    present = _states(make_folder(copy))
    for path, status in files.items():
        if path not in present:
            _copy(root / path, copy / path, status, os.fsencode(root), os.fsencode(copy))
    manifest = CopyManifest(seal=tag.seal, origins=origins, states=_states(copy))
    write_atomically(copy.with_suffix(".image"), root.name)
    write_atomically(copy.with_suffix(".json"), manifest.model_dump_json())


def _copy(source: Path, target: Path, status: os.stat_result, old: bytes, new: bytes) -> None:
    """Copy a file, and replace the image's path in it: scripts, libraries and bytecode have it."""
    if stat.S_ISDIR(status.st_mode):
        target.mkdir()
        target.chmod(status.st_mode | stat.S_IRWXU)
        return
    if stat.S_ISLNK(status.st_mode):
        target.symlink_to(os.fsdecode(os.fsencode(source.readlink()).replace(old, new)))
        return
    shutil.copyfile(source, target)
    if status.st_size:
        with target.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            at = 0
            while (at := content.find(old, at)) >= 0:
                content[at : at + len(old)] = new
                at += len(old)
    target.chmod(status.st_mode)
    # Bytecode is valid only for a source of the same date.
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def remove_unused() -> None:
    """Remove the copies that no launch has now."""
    for copy in own_entries(_folder(images.images_folder())):
        if not copy.suffix:
            with _lease(copy) as lock:
                if lock is not None:
                    for suffix in (".image", ".json", ""):
                        remove_tree(copy.with_suffix(suffix))
