"""Seal an image's folder, check that it is still as verified, and replace it safely."""

import fcntl
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pydantic import BaseModel

from hvd_ci.support import digests, fingerprint
from hvd_ci.support.errors import Unavailable
from hvd_ci.support.files import cache_folder, lock_file, remove_tree, try_lock, write_atomically

# Written last: a folder without it is not an image.
TAG = "tag.json"
PYTHON = "python/bin/python"
_BYTECODE = "/__pycache__"


class Tag(BaseModel):
    """The record that marks a folder as a verified image."""

    cell: str
    env: dict[str, str]
    # A hash of `env` and the verified files. Images from before seals have none.
    seal: str = ""
    sealed_at_ns: int = 0
    # The features that its code needs of a CPU, if some was compiled for the builder's own.
    cpu: list[str] = []

    def env_of_copy(self, root: Path, copy: Path) -> dict[str, str]:
        """Return the variables of the image at `root`, with their paths moved into a copy."""
        return {name: value.replace(str(root), str(copy)) for name, value in self.env.items()}


def images_folder() -> Path:
    return cache_folder() / "host"


def root_of(python: Path) -> Path | None:
    """Return the image that an interpreter belongs to, in any cache, or None if it is foreign."""
    parts = re.fullmatch(r"(.*)/(host/[0-9a-f]{24})/python/bin/python[\d.]*", str(python))
    if not parts:
        return None
    # As its builder spelt it, which is how its scripts name it.
    root = Path(parts[1]).resolve() / parts[2]
    return root if root.parent == images_folder() or read_tag(root) else None


def read_tag(root: Path) -> Tag | None:
    with suppress(OSError, ValueError):
        return Tag.model_validate_json((root / TAG).read_bytes())
    return None


def require_tag(root: Path) -> Tag:
    if not (tag := read_tag(root)):
        raise Unavailable(f"the image {root} is damaged", "`hvd-ci build` makes it again.")
    return tag


def _seal(env: dict[str, str], files: fingerprint.Listing) -> str:
    kept = {path: status for path, status in files.items() if path != TAG and _BYTECODE not in path}
    return digests.of_json([env, fingerprint.of_listing(kept)])


def write_tag(root: Path, cell: str, env: dict[str, str], cpu: Sequence[str] = ()) -> None:
    """Mark the folder as a verified image, and seal its files as they are now."""
    seal = _seal(env, fingerprint.listing(root))
    # The file system's own clock, which on a network need not be this machine's.
    write_atomically(root / TAG, "")
    tag = Tag(
        cell=cell, env=env, seal=seal, sealed_at_ns=(root / TAG).stat().st_mtime_ns, cpu=[*cpu]
    )
    write_atomically(root / TAG, tag.model_dump_json())


def verified_files(root: Path, tag: Tag) -> fingerprint.Listing | None:
    """List the image's files, or return None if they have changed since it was verified.

    Anyone may run its Python directly, which writes bytecode. That is taken out again.
    """
    try:
        files = fingerprint.listing(root)
        for path, status in list(files.items()):
            newer = status.st_mtime_ns > tag.sealed_at_ns and stat.S_ISREG(status.st_mode)
            if newer and _BYTECODE in path:
                (root / path).unlink(missing_ok=True)
                del files[path]
    except OSError:
        return None
    return files if _seal(tag.env, files) == tag.seal else None


def remove(root: Path) -> None:
    remove_tree(root / TAG)
    remove_tree(root)


def _previous(root: Path) -> Path:
    return root.with_suffix(".previous")


def _use_lock(root: Path) -> IO[str]:
    return lock_file(f"{root.name}.use").open("a")


@contextmanager
def in_use(root: Path) -> Iterator[None]:
    """Keep the image from being replaced during the block. Wait if it is being replaced now."""
    with _use_lock(root) as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


@contextmanager
def set_aside(root: Path, wait_for: Callable[[IO[str]], None]) -> Iterator[None]:
    """Make room for a new image, which has to be built in place, since its path is written into it.

    The old one comes back unless the new one gets its tag.
    """
    with _use_lock(root) as lock:
        if not try_lock(lock):
            wait_for(lock)
        _keep_one(root)
        try:
            if read_tag(root):
                root.rename(_previous(root))
            yield
        finally:
            _keep_one(root)


def recover(root: Path) -> None:
    """Finish a replacement that was killed."""
    if _previous(root).exists():
        with _use_lock(root) as lock:
            if try_lock(lock):
                _keep_one(root)


def _keep_one(root: Path) -> None:
    """Keep the new image if it got its tag, and otherwise put the previous one back."""
    if read_tag(_previous(root)) and not read_tag(root):
        remove(root)
        _previous(root).rename(root)
    remove(_previous(root))
