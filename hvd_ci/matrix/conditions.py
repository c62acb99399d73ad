"""Patterns on one axis: a value, a version range, `any`, `none` or `nightly`."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from hvd_ci.matrix import values
from hvd_ci.matrix.document import is_null
from hvd_ci.matrix.model import (
    EXISTING,
    Catalog,
    Cell,
    Checkout,
    Condition,
    Controller,
    Device,
    GitRef,
    Package,
    Release,
    source_text,
)
from hvd_ci.matrix.problems import quoted

_KEYWORDS = {
    "device": tuple(device.value for device in Device),
    "controller": tuple(controller.value for controller in Controller),
    "compile": ("apart", "together"),
    "resolution": ("highest", "lowest"),
}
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


def read_pattern(catalog: Catalog, axis: str, value: object) -> str:
    """Return a pattern in its one spelling. Raise ValueError if it means nothing on this axis."""
    if is_null(value):
        return "none"
    line = values.text(value)
    word = values.canonical(line)
    if word == "any":
        return word
    if axis in _KEYWORDS:
        negation = "!=" if line.startswith("!=") else ""
        return negation + values.keyword(line.removeprefix(negation), _KEYWORDS[axis])
    if axis == "as-of":
        return str(values.as_of(line))
    has_sources = axis in catalog.every_kind
    if axis in ("base", "tags") or (has_sources and line.startswith(("path:", "git:"))):
        return line
    if (has_sources and word in ("release", "path", "git")) or (axis, word) == ("python", EXISTING):
        return word
    if axis in catalog.kinds and re.fullmatch(r"\+[a-z0-9.]+", line):
        return line
    if versions := _versions(axis, line):
        return versions
    if axis in catalog.kinds:
        try:
            package = values.package(catalog.spellings(axis), line)
        except ValueError:
            package = None
        if package:
            return package.text
    raise ValueError(
        f'{quoted(line)} is not a version. Write one, a range such as ">=2,<2.2", any or none.'
    )


def _versions(axis: str, line: str) -> str | None:
    """Return a version or a range as a specifier, or None if it is neither."""
    if values.release(line) and axis in ("python", "cuda"):
        line += ".*"
    try:
        versions = SpecifierSet(line if line[0] in "<>=!~" else f"=={line}")
    except ValueError:
        return None
    return None if "===" in line else str(versions)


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
    if axis in _KEYWORDS:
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
