"""Small files of the cache that carry their own digest, so that a damaged one counts as missing."""

import hashlib
import zlib
from contextlib import suppress
from pathlib import Path

from hvd_ci.support.files import write_atomically


def read(path: Path) -> bytes | None:
    with suppress(OSError, zlib.error):
        if path.is_file():
            seal, _, body = path.read_bytes().partition(b"\n")
            if seal == _seal(path, body):
                return zlib.decompress(body)
    return None


def write(path: Path, content: bytes) -> None:
    body = zlib.compress(content)
    write_atomically(path, _seal(path, body) + b"\n" + body)


def _seal(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).hexdigest().encode()
