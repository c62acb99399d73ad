"""The passes that `--reuse` takes: in the cache, one file for each key, touched when it is used."""

import hashlib
import os
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from hvd_ci.runner.cases import Case
from hvd_ci.runner.listed import Listed
from hvd_ci.support.files import cache_folder, key_lock, remove_tree, write_atomically

FOLDER = "passes"


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class Measured(_Stored):
    """What pytest-cov measured."""

    # The folders of the project and of hvd-ci, since the data holds absolute paths.
    places: list[str]
    settings: bytes
    parts: list[bytes]


class Pass(_Stored):
    """One run of a unit in which nothing failed."""

    # What -k and --test asked for.
    picked: list[str]
    # Under `split: time`, the tests that it was given.
    tests: list[str]
    by_rank: list[list[Case]]
    empty: str | None
    log: bytes
    coverage: Measured | None
    gpus: list[str]
    started: float
    finished: float


class KeptListing(_Stored):
    # Each unit's file and test, and what it holds.
    units: list[tuple[str, str, Listed | None]]
    coverage: Measured | None


class Entry(_Stored):
    # The newest first.
    passes: list[Pass] = []
    listing: KeptListing | None = None


def read(key: str) -> Entry:
    """One that is missing or damaged is empty."""
    with suppress(OSError, ValueError, zlib.error):
        if _path(key).is_file():
            seal, _, body = _path(key).read_bytes().partition(b"\n")
            if seal == _seal(key, body):
                return Entry.model_validate_json(zlib.decompress(body))
    return Entry()


def mark_used(key: str) -> None:
    with suppress(OSError):
        os.utime(_path(key))


def add(key: str, new: Pass | KeptListing) -> None:
    if isinstance(new, KeptListing):
        _write(key, Entry(listing=new))
        return
    with key_lock(FOLDER):
        kept, covered = [new], set(new.tests)
        for old in read(key).passes:
            if old.picked != new.picked:
                kept.append(old)
            elif not covered.issuperset(old.tests):
                kept.append(old)
                covered.update(old.tests)
        _write(key, Entry(passes=kept))


def void(key: str, tests: Collection[str] = ()) -> None:
    """Forget each pass that may hold one of `tests`, or with none named, all."""
    with key_lock(FOLDER):
        kept = [old for old in read(key).passes if old.tests and set(old.tests).isdisjoint(tests)]
        remove_tree(_path(key))
        if kept and tests:
            _write(key, Entry(passes=kept))


def _write(key: str, entry: Entry) -> None:
    body = zlib.compress(entry.model_dump_json().encode())
    write_atomically(_path(key), _seal(key, body) + b"\n" + body)


def _seal(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()


def _path(key: str) -> Path:
    return cache_folder() / FOLDER / key
