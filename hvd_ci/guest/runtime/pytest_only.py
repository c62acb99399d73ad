"""Find the installed packages that are there only because hvd-ci asked for pytest."""

from __future__ import annotations

import re
from typing import Iterable, Mapping, Sequence

from ..distributions import canonical, distributions

PYTEST = "pytest"
# Not `packaging`, whose later releases refuse the metadata of some packages that pip installs.
_REQUIREMENT = re.compile(r"\s*([\w.-]+)\s*(?:\[([^\]]*)\])?[^;]*;?(.*)")
_EXTRA = re.compile(r"""extra\s*==\s*['"]([^'"]+)""")
Requires = Mapping[str, Sequence[str]]


def requirements(folders: Iterable[str]) -> Requires:
    return {
        each.name: re.findall(r"(?m)^Requires-Dist: *(.*)", each.head)
        for each in distributions(folders)
    }


def needed_by(wanted: Iterable[str], requires: Requires) -> set[str]:
    """Return the installed packages that these requirements bring in.

    Any marker but an extra's counts as true: a package that it rules out is not installed.
    """
    seen: set[tuple[str, str]] = set()
    waiting = list(wanted)
    while waiting:
        parts = _REQUIREMENT.match(waiting.pop())
        if not parts:
            continue
        name = canonical(parts[1])
        for extra in {"", *(canonical(each.strip()) for each in (parts[2] or "").split(","))}:
            if name in requires and (name, extra) not in seen:
                seen.add((name, extra))
                waiting += [text for text in requires[name] if extra in _extras_in(text)]
    return {name for name, _ in seen}


def _extras_in(requirement: str) -> set[str]:
    return set(map(canonical, _EXTRA.findall(requirement))) or {""}


def spare(wanted: Sequence[str], requires: Requires) -> set[str]:
    """Return the packages that only pytest needs, with pytest itself."""
    with_pytest = needed_by([PYTEST], requires)
    return with_pytest - needed_by([*wanted, *(set(requires) - with_pytest)], requires)


def keeping_pytest(wanted: Sequence[str], requires: Requires) -> list[str]:
    """List the requirements in `wanted` that need pytest."""
    return [each for each in dict.fromkeys(wanted) if PYTEST in needed_by([each], requires)]
