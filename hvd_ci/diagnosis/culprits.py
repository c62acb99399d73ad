"""Which package a failure is about. culprits.yaml holds the patterns."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from packaging.utils import canonicalize_name

from hvd_ci.diagnosis.knowledge import read_knowledge
from hvd_ci.diagnosis.log_reader import REACH, without_prefixes
from hvd_ci.diagnosis.scan import Hit
from hvd_ci.matrix.model import HOROVOD

# A traceback through setuptools and torch is about this long.
_LINES = 80


def culprit_of(hit: Hit) -> str | None:
    """The line itself tells best, then the installer, then the nearest line that names one."""
    if HOROVOD in hit.seen and hit.rule.cause in _knowledge("of-the-job"):
        return HOROVOD
    before, after = (text.decode(errors="replace").splitlines() for text in hit.around)
    near = _cleaned([*before[: -_LINES - 1 : -1], *after[:_LINES]])
    line = _cleaned([hit.line])
    return (
        _placed(line, "places")
        or _placed([hit.ending], "places")
        or _first([*line, *near])
        or (HOROVOD if HOROVOD in hit.seen else _placed([*line, *near], "loose"))
    )


def culprit_in(evidence: str, cause: str) -> str | None:
    """For a few lines, of which the first shows the cause."""
    if cause in _knowledge("of-the-job"):
        return None
    return _first(_cleaned(evidence.splitlines()[:_LINES]))


def culprit_of_check(check: str, cause: str, detail: str) -> str:
    """A check that names no other package is one of Horovod's."""
    return culprit_in(f"FAILED {check} [{cause}]: {detail}", cause) or HOROVOD


def _cleaned(lines: Iterable[str]) -> list[str]:
    bare = (without_prefixes(line[: 2 * REACH]) for line in lines)
    noise, folders = _knowledge("noise"), _knowledge("folders")
    return [re.sub(folders, "", line) for line in bare if not re.search(noise, line)]


def _first(lines: Sequence[str]) -> str | None:
    return next(filter(None, (_placed([line], "places") or _known(line) for line in lines)), None)


def _placed(lines: Sequence[str], kind: str) -> str | None:
    for line in lines:
        for pattern in _knowledge(kind):
            for match in re.finditer(pattern, line):
                name = _known(match["name"], whole=True) or canonicalize_name(match["name"])
                if not re.fullmatch(_knowledge("bystanders"), name):
                    return name.strip("-") or None
    return None


def _known(text: str, whole: bool = False) -> str | None:
    """Of several in one path, the outermost is the package."""
    found = [
        (match.start(), name)
        for name, pattern in _known_patterns().items()
        if (match := pattern.fullmatch(text) if whole else pattern.search(text))
    ]
    return min(found)[1] if found else None


@cache
def _known_patterns() -> dict[str, re.Pattern[str]]:
    known = _knowledge("known").items()
    return {name: re.compile(rf"\b(?:{words})\b", re.IGNORECASE) for name, words in known}


def _knowledge(key: str) -> Any:
    return read_knowledge("culprits")[key]
