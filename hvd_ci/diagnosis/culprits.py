"""Tell which package a failure or a missing symbol belongs to. culprits.yaml has the patterns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from packaging.utils import canonicalize_name

from hvd_ci.diagnosis.causes import read_knowledge
from hvd_ci.diagnosis.log_reader import REACH, without_prefixes
from hvd_ci.diagnosis.scan import Hit
from hvd_ci.guest.probe.binaries.elf import Library, demangle
from hvd_ci.guest.probe.binaries.linking import owner_of
from hvd_ci.matrix.axes import HOROVOD

# A traceback through setuptools and torch is about this long.
_LINES = 80
# macOS puts an underscore before every name.
_SYMBOL = re.compile(
    r"(?:undefined symbol: |Symbol not found: \(?_|in flat namespace ['(]_)([\w$]+)", re.ASCII
)
# A log does not say which libraries the extension links to.
_UNREAD = Library([], [], [], [], [])


def culprit_of(hit: Hit) -> str | None:
    """Return the package that the line names, or else the installer, or else the nearest line."""
    if HOROVOD in hit.seen and hit.rule.cause in _knowledge("of-the-job"):
        return HOROVOD
    before, after = (text.decode(errors="replace").splitlines() for text in hit.around)
    near = _cleaned([*reversed(before[-_LINES:]), *after[:_LINES]])
    line = _cleaned([hit.line])
    return (
        _matched(line, "places")
        or _matched([hit.ending], "places")
        or _first_named([*line, *near])
        or (HOROVOD if HOROVOD in hit.seen else _matched([*line, *near], "loose"))
    )


def culprit_in(evidence: str, cause: str) -> str | None:
    """Return the package that a few lines name. The first of them shows the cause."""
    if cause in _knowledge("of-the-job"):
        return None
    return _first_named(_cleaned(evidence.splitlines()[:_LINES]))


def _cleaned(lines: Iterable[str]) -> list[str]:
    """Drop lines that are noise, and the prefixes and uninformative folders of the rest."""
    bare = (without_prefixes(line[: 2 * REACH]) for line in lines)
    noise, folders = _knowledge("noise"), _knowledge("folders")
    return [re.sub(folders, "", line) for line in bare if not re.search(noise, line)]


def _first_named(lines: Sequence[str]) -> str | None:
    for line in lines:
        if name := _matched([line], "places") or _known_package(line):
            return name
    return None


def _matched(lines: Sequence[str], kind: str) -> str | None:
    """Return the first package that a pattern of this kind finds, bystanders aside."""
    for line in lines:
        for pattern in _knowledge(kind):
            for match in re.finditer(pattern, line):
                name = _known_package(match["name"], whole=True) or canonicalize_name(match["name"])
                if not re.fullmatch(_knowledge("bystanders"), name):
                    return name.strip("-") or None
    return None


def _known_package(text: str, whole: bool = False) -> str | None:
    """Return the well-known package in a text. Of several in one path, the outermost counts."""
    positions = [
        (match.start(), name)
        for name, pattern in _known_patterns().items()
        if (match := pattern.fullmatch(text) if whole else pattern.search(text))
    ]
    return min(positions)[1] if positions else None


@cache
def _known_patterns() -> dict[str, re.Pattern[str]]:
    known = _knowledge("known").items()
    return {name: re.compile(rf"\b(?:{words})\b", re.IGNORECASE) for name, words in known}


def _knowledge(key: str) -> Any:
    return read_knowledge("culprits")[key]


@dataclass(frozen=True)
class MissingSymbol:
    """A symbol that the loader could not find, with its C++ name and its owner."""

    name: str
    demangled: str
    owner: str | None

    def __str__(self) -> str:
        whose = f", which belongs to {self.owner}" if self.owner else ""
        return f"The missing symbol is `{self.demangled}`{whose}."


def missing_symbol(line: str) -> MissingSymbol | None:
    """Return the symbol that a loader's message names, if any."""
    if not (match := _SYMBOL.search(line)):
        return None
    name = match[1]
    owner = owner_of(name, _UNREAD)
    # The empty name has no owner, so its answer is the one for "unknown".
    return MissingSymbol(name, demangle(name), None if owner == owner_of("", _UNREAD) else owner)
