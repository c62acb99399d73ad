"""A user's files, read once with their modes: what is keyed is what a build gets."""

import io
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hvd_ci.sources.files import refuse_unreadable
from hvd_ci.support import digests

# Below this size a second copy costs nothing worth saving.
_LARGE_BYTES = 2**20


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool = False

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644


# By relative path. None is a folder, so that an empty one is there too.
Snapshot = Mapping[str, File | None]


def read(path: Path) -> File:
    try:
        return File(path.read_bytes(), bool(path.stat().st_mode & 0o100))
    except OSError as error:
        refuse_unreadable(path, error)


def digest(files: Snapshot) -> str:
    return digests.of_json(
        {name: file and [digests.of_bytes(file.content), file.mode] for name, file in files.items()}
    )


def write(files: Snapshot, folder: Path) -> None:
    for name, file in files.items():
        path = folder / name
        (path.parent if file else path).mkdir(parents=True, exist_ok=True)
        if file:
            path.write_bytes(file.content)
            path.chmod(file.mode)


def archive(files: Snapshot) -> bytes:
    packed = io.BytesIO()
    large: dict[File, str] = {}
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name, file in sorted(files.items()):
            member = tarfile.TarInfo(name)
            # A wheel cannot hold a date before 1980.
            member.mode, member.mtime = file.mode if file else 0o755, 10**9
            if not file:
                member.type = tarfile.DIRTYPE
            elif len(file.content) > _LARGE_BYTES and large.setdefault(file, name) != name:
                # A shared library has three names.
                member.type, member.linkname = tarfile.LNKTYPE, large[file]
            else:
                member.size = len(file.content)
            tar.addfile(member, io.BytesIO(file.content) if file else None)
    return packed.getvalue()
