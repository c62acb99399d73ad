"""Check a lock against what the packages and projects that were built from source require.

A lock cannot know each file that a setup.py reads, so the built metadata decides.
"""

from __future__ import annotations

import platform
import re
from typing import Any, Collection, Iterable, Mapping, Sequence

# Every cell has it, for pytest.
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from .distributions import BUILT_FOR, Distribution, canonical


def _field(distribution: Distribution, name: str) -> list[str]:
    return re.findall(rf"^{name}: *(.*\S)", distribution.head, re.MULTILINE)


def _required(distribution: Distribution, extra: str) -> Iterable[Requirement]:
    # packaging before 22 compares an extra's name as it is spelt.
    spellings = [e for e in _field(distribution, "Provides-Extra") if canonical(e) == extra]
    for text in _field(distribution, "Requires-Dist"):
        try:
            wanted = Requirement(text)
        except InvalidRequirement:
            # Old releases have such as `torch>=1.8.*`, which uv reads past.
            wanted = Requirement(re.sub(r"(?<=[\w\]]) *[(<>=!~][^;]*", "", text, count=1))
        marker = wanted.marker
        if not marker or any(marker.evaluate({"extra": each}) for each in (extra, *spellings)):
            yield wanted


def _unmet(wanted: Requirement, present: Mapping[str, Distribution]) -> str | None:
    there = present.get(canonical(wanted.name))
    if wanted.url and not (there and there.metadata.with_name(BUILT_FOR).exists()):
        return f"{wanted.name} from an address, and the lock does not take it from there"
    if there and (not wanted.specifier or wanted.specifier.contains(there.version, True)):
        return None
    has = f"{there.name} {there.version}" if there else "none"
    return f"{wanted.name}{wanted.specifier}, and the lock has {has}"


def walk(
    roots: Sequence[str],
    built: Collection[str],
    overrides: Sequence[str],
    present: Mapping[str, Distribution],
) -> tuple[list[str], set[str]]:
    """Return the unmet requirements of the `built` packages, and every package that is needed.

    An override with a marker is one that never holds, and so leaves its package out.
    """
    replaced = {canonical(each.name): each for each in map(Requirement, overrides)}
    left_out = {name for name, each in replaced.items() if each.marker}
    faults: list[str] = []
    seen: set[tuple[str, str]] = set()
    # Each with whether a built package asked for it, and so for its extras.
    waiting = [(each, False) for each in map(Requirement, roots)]
    while waiting:
        wanted, by_built = waiting.pop()
        name = canonical(wanted.name)
        extras = {*wanted.extras, *(replaced[name].extras if name in replaced else ())}
        for extra in ("", *map(canonical, extras)):
            if name not in present or (name, extra) in seen:
                continue
            seen.add((name, extra))
            for each in _required(present[name], extra):
                waiting.append((each, name in built))
                counts = name in built or (by_built and extra)
                # Any other override gives another version, and does not take the package away.
                overridden = canonical(each.name) in replaced.keys() & {*present, *left_out}
                fault = _unmet(each, present) if counts and not overridden else None
                if fault:
                    faults.append(f"{name} requires {fault}")
    return sorted(set(faults)), {name for name, _ in seen}


def misfits(
    built: Sequence[str],
    roots: Sequence[str],
    overrides: Sequence[str],
    present: Mapping[str, Distribution],
    lock: Mapping[str, Any] | None,
) -> list[str]:
    """List the ways in which the built packages do not fit the environment.

    `built` are requirements with their extras. With a `lock`, they and the `roots` must need every
    package in it.
    """
    names = {canonical(Requirement(each).name) for each in built}
    asked = lock["inputs"]["requirements"] if lock else []
    faults, needed = walk([*asked, *roots, *built], names, overrides, present)
    python = platform.python_version()
    for name in sorted(names & present.keys()):
        for limit in _field(present[name], "Requires-Python"):
            allowed = SpecifierSet(re.sub(r"([<>]=?[\d. ]+)\.\*", r"\1", limit))
            if not allowed.contains(python, True):
                faults.append(f"{name} requires Python {limit}, and the cell has {python}")
    # Tests would pass with a package that pip no longer installs.
    if lock and {each["name"] for each in lock["packages"]} - needed:
        others = ", ".join(sorted({each["name"] for each in lock["packages"]} - needed))
        faults.append(f"nothing requires {others} any more, which the lock has")
    return faults
