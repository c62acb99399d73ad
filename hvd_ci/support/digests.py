"""SHA-256 digests, in hexadecimal."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

BLOCK_BYTES = 2**20


def of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def of_json(value: object) -> str:
    return of_bytes(json.dumps(value, sort_keys=True).encode())


def of_files(files: Mapping[str, bytes]) -> str:
    """Hash a set of files, given as contents by path."""
    return of_json({path: of_bytes(content) for path, content in files.items()})


def of_file(path: Path) -> str:
    """Hash a file of any size."""
    digest = hashlib.sha256()
    for block in read_blocks(path):
        digest.update(block)
    return digest.hexdigest()


def save(blocks: Iterable[bytes], path: Path) -> str:
    """Write a stream to a file, and return its digest."""
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for block in blocks:
            file.write(block)
            digest.update(block)
    return digest.hexdigest()


def read_blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            yield block
