"""Store the passes that `--reuse` takes: in the cache, one file for each key."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from hvd_ci.runner.model import UnitResult
from hvd_ci.runner.plan.collected import CollectedUnit
from hvd_ci.runner.reuse.reads import PathStates
from hvd_ci.support import sealed
from hvd_ci.support.files import cache_folder, key_lock

FOLDER = "passes"
# Passes and wheels are kept for this many states of the files, so that one can go back.
MOST_STATES = 4
# These are of GitHub, Buildkite, GitLab, CircleCI and Jenkins.
_BRANCH_VARIABLES = (
    *("GITHUB_REF", "BUILDKITE_BRANCH", "CI_COMMIT_REF_NAME", "CIRCLE_BRANCH", "BRANCH_NAME"),
)
# A fork's branch may have any name, and `pull_request_target` runs under its base's name.
_REQUEST_VARIABLES = ("GITHUB_HEAD_REF", "BUILDKITE_PULL_REQUEST", "CI_MERGE_REQUEST_IID")
_BASE_VARIABLES = (
    "GITHUB_BASE_REF",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
)


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class StoredCoverage(_Stored):
    """What pytest-cov measured."""

    # The folders of the project and of hvd-ci, since the data holds absolute paths.
    folders: list[str]
    settings: bytes
    parts: list[bytes]


class StoredPass(_Stored):
    """One run of a unit in which nothing failed."""

    # What -k and --test asked for.
    picked: list[str]
    # Under `split: time`, the tests that it was given.
    tests: list[str]
    result: UnitResult
    log: bytes
    coverage: StoredCoverage | None
    reads: PathStates


class StoredCollection(_Stored):
    # Each unit's file and test, and what it holds.
    units: list[tuple[str, str, CollectedUnit]]
    coverage: StoredCoverage | None
    reads: PathStates


class CacheEntry(_Stored):
    # The newest first.
    passes: list[StoredPass] = []
    collections: list[StoredCollection] = []


def _branches() -> list[str]:
    """Return the branch that CI is building, and the one that a pull request goes into.

    A lasting runner has one cache for all. As in GitHub's, passes flow only from that base.
    """
    own = _first_set(_BRANCH_VARIABLES).removeprefix("refs/heads/")
    request, base = _first_set(_REQUEST_VARIABLES), _first_set(_BASE_VARIABLES)
    # Buildkite says "false" outside a pull request. GitHub names one by its branch.
    if base or request not in ("", "false"):
        own = f"{own} {request}"
    return [own, *([base] if base else [])]


def _first_set(variables: tuple[str, ...]) -> str:
    return next(filter(None, map(os.environ.get, variables)), "")


def _name_on(branch: str, key: str) -> str:
    return hashlib.sha256(os.fsencode(f"{key} {branch}")).hexdigest()


def read(key: str) -> CacheEntry:
    """Return the branch's entry, or else its base's, so that a failure on the branch counts."""
    return next(filter(None, (_read(_name_on(each, key)) for each in _branches())), CacheEntry())


def _read(name: str) -> CacheEntry | None:
    """Return a stored entry, or None if it is missing or damaged."""
    with suppress(ValueError):
        if body := sealed.read(_path(name)):
            return CacheEntry.model_validate_json(body)
    return None


def mark_used(key: str) -> None:
    for branch in _branches():
        with suppress(OSError):
            os.utime(_path(_name_on(branch, key)))


def add(key: str, new: StoredPass | StoredCollection) -> None:
    with key_lock(FOLDER):
        old = read(key)
        if isinstance(new, StoredCollection):
            others = [each for each in old.collections if each.reads != new.reads]
            _write(key, CacheEntry(collections=[new, *others][:MOST_STATES]))
            return
        kept, copies = [], Counter[tuple[str, ...]]()
        for each in (new, *old.passes):
            held = [(*each.picked, test) for test in each.tests or [""]]
            same = (each.picked, each.tests, each.reads) == (new.picked, new.tests, new.reads)
            if each is new or (not same and any(copies[test] < MOST_STATES for test in held)):
                kept.append(each)
                copies.update(held)
        _write(key, CacheEntry(passes=kept))


def void(key: str, tests: Collection[str] = ()) -> None:
    """Forget each pass that may hold one of `tests`, or with none named, all."""
    with key_lock(FOLDER):
        old = read(key)
        kept = [
            each for each in old.passes if tests and each.tests and {*each.tests}.isdisjoint(tests)
        ]
        if old != CacheEntry() or _branches()[1:]:
            _write(key, CacheEntry(passes=kept))


def _write(key: str, entry: CacheEntry) -> None:
    sealed.write(_path(_name_on(_branches()[0], key)), entry.model_dump_json().encode())


def _path(key: str) -> Path:
    return cache_folder() / FOLDER / key
