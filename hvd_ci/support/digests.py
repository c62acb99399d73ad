"""Content digests."""

import hashlib
import json
from collections.abc import Mapping


def of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def of_json(value: object) -> str:
    return of_bytes(json.dumps(value, sort_keys=True).encode())


def of_files(files: Mapping[str, bytes]) -> str:
    return of_json({path: of_bytes(content) for path, content in files.items()})
