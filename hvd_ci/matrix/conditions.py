"""Match a cell against the patterns of a `when`, an exclusion or a selector."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from hvd_ci.matrix.axes import (
    EXISTING,
    Checkout,
    Condition,
    GitRef,
    Package,
    Release,
    source_text,
)
from hvd_ci.matrix.model import Cell
from hvd_ci.matrix.patterns import KEYWORDS

_NEWEST = 99999
_specifiers = lru_cache(maxsize=4096)(SpecifierSet)


def matches(cell: Cell, condition: Condition) -> bool:
    """Return whether the cell matches a pattern on each axis of the condition."""
    for axis, patterns in condition.patterns:
        if axis in cell.existing and EXISTING in patterns:
            continue
        if not value_matches(axis, cell.value(axis), patterns):
            return False
    return True


@lru_cache(maxsize=2**16)
def value_matches(axis: str, value: object, patterns: tuple[str, ...]) -> bool:
    return any(_matches(axis, value, pattern) for pattern in patterns)


def _matches(axis: str, value: object, pattern: str) -> bool:
    absent = value in (None, ())
    if pattern == "any":
        return not absent
    if absent:
        return pattern == "none"
    if isinstance(value, Package):
        return _package_matches(value, pattern)
    if isinstance(value, Release):
        return pattern == "release" or _in_range(Version(value.version), pattern)
    if isinstance(value, Checkout | GitRef):
        return pattern in (source_text(value), source_text(value).partition(":")[0])
    if isinstance(value, tuple):
        return pattern in value
    if axis == "python" and value == EXISTING:
        return pattern == EXISTING or _in_range(Version(f"3.{_NEWEST}"), pattern)
    if axis in ("python", "cuda"):
        return _in_range(Version(str(value)), pattern)
    if axis in KEYWORDS:
        return value != pattern[2:] if pattern.startswith("!=") else value == pattern
    return fnmatchcase(str(value), pattern)


def _package_matches(package: Package, pattern: str) -> bool:
    if pattern in ("nightly", "none"):
        return pattern == "nightly" and package.nightly
    if pattern == "release":
        return not (package.source or package.nightly or package.text == EXISTING)
    if pattern.partition(":")[0] in ("path", "git", EXISTING):
        return pattern in (package.text, package.text.partition(":")[0])
    if pattern[0] == "+":
        return (package.version or "").endswith(pattern)
    if pattern[0] in "<>=!~":
        return _in_range(newest_allowed(package), pattern)
    wanted = Requirement(pattern)
    return canonicalize_name(wanted.name) == canonicalize_name(package.distribution or "") and (
        not wanted.specifier or _in_range(newest_allowed(package), str(wanted.specifier))
    )


def _in_range(version: Version, pattern: str) -> bool:
    if pattern[0] not in "<>=!~":
        return False
    # 2.1.0rc1 has the code of 2.1, so for a bound such as >=2.1 it counts as 2.1.
    if version.is_prerelease and re.fullmatch(r"[<>=,.\d]+", pattern) and "==" not in pattern:
        version = Version(version.base_version)
    return _specifiers(pattern).contains(version, prereleases=True)


def newest_allowed(package: Package) -> Version:
    """Return the version that a package counts as, with no network.

    A nightly or a range is as new as it can be. Under `resolution: lowest` a range is as old.
    """
    if package.version:
        return Version(package.version)
    if package.oldest:
        clauses = Requirement(package.text).specifier
        lower = (each.version for each in clauses if each.operator in (">", ">=", "==", "~="))
        return max((Version(each.removesuffix(".*")) for each in lower), default=Version("0"))
    bounds: list[tuple[int, ...]] = [(_NEWEST,)]
    for clause in Requirement(package.text).specifier if package.distribution else ():
        parts = Version(clause.version.removesuffix(".*")).release
        if clause.operator == "<=":
            bounds.append(parts)
        elif clause.operator == "==":
            bounds.append((*parts, _NEWEST))
        elif clause.operator == "~=":
            bounds.append((*parts[:-1], _NEWEST))
        elif clause.operator == "<" and any(parts):
            last = max(place for place, part in enumerate(parts) if part)
            bounds.append((*parts[:last], parts[last] - 1, _NEWEST))
    return Version(".".join(map(str, min(bounds))))
