"""Find or fetch a suite's `data`, and say where a launch is to see it."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from hvd_ci.engines import mount_points
from hvd_ci.engines.protocol import Mount
from hvd_ci.matrix.model import Data, Matrix, Suite
from hvd_ci.runner.plan.targets import workdir_of
from hvd_ci.support import digests, progress
from hvd_ci.support.cache_use import mark_grown, mark_used
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import cache_folder, key_lock, write_atomically


def mount_for(matrix: Matrix, suite: Suite, data: Data) -> Mount:
    """Return the data's mount, or raise for what this machine lacks. It downloads nothing."""
    where = f"{matrix.path.name}:{data.line}"
    try:
        source = source_of(matrix, data, strict=True)
    except (OSError, RuntimeError):
        raise BadInput(
            f"{where}: the suite {suite.name} needs the folder {data.folder!r}, which is not there",
            "`folder` is absolute, or relative to the matrix file.",
        ) from None
    target = mount_points.resolved(workdir_of(matrix, suite) / data.path)
    if target != source and matrix.root.resolve() not in target.parents:
        raise BadInput(
            f"{where}: the path {data.path!r} leads out of the project, to {target}",
            "Give the data a `path` that goes through no such link.",
        )
    return Mount(source, target)


def source_of(matrix: Matrix, data: Data, strict: bool = False) -> Path:
    named = matrix.root / Path(data.folder).expanduser()
    return _stored(data) if data.url else named.resolve(strict)


def fetch(matrix: Matrix, data: Data, cancelled: threading.Event) -> None:
    """Download the file into the cache and check its hash, unless it is there."""
    stored, where = _stored(data), f"{matrix.path.name}:{data.line}"
    with key_lock(f"data-{data.sha256}"):
        if _is_intact(stored, data.sha256):
            return
        progress.step("data", f"fetching {data.url}")
        from hvd_ci.runner.project.download import download  # requests is slow to import.

        download(data, stored, where, cancelled)
        write_atomically(stored.with_suffix(".checked"), _state(stored))
        mark_grown()


def _stored(data: Data) -> Path:
    return cache_folder() / "data" / data.sha256


def _stamp(stored: Path) -> Path:
    """Return the file that says how the data stood when it was hashed.

    It saves reading gigabytes for every launch. Only a download has a `.checked`, which lets
    `clean` and the size limit remove it.
    """
    checked = stored.with_suffix(".checked")
    return checked if os.path.lexists(checked) else stored.with_suffix(".found")


def _state(file: Path) -> bytes:
    status = file.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode()


def _is_intact(stored: Path, sha256: str) -> bool:
    with suppress(OSError):
        if _stamp(stored).read_bytes() == _state(stored):
            mark_used(_stamp(stored))
            return True
    with suppress(OSError):
        state = _state(stored)
        if digests.of_file(stored) == sha256:
            write_atomically(_stamp(stored), state)
            return True
    return False
