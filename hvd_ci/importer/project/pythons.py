"""Put the Pythons that a project allows in the order in which to try them."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from hvd_ci.importer.project.documents import text_of
from hvd_ci.importer.project.metadata import Metadata
from hvd_ci.lock.advice.combinations import runs_on
from hvd_ci.lock.locker import this_platform
from hvd_ci.lock.lockfile import Lock
from hvd_ci.lock.solvers.releases import PublishedRelease, releases
from hvd_ci.matrix.pip.requested import OPEN_BOUND, applies
from hvd_ci.matrix.schema.package_format import COMPILED_LAYER

_MINORS = range(7, 15)
# Nearly every package has wheels for it, in old releases and in new.
_USUAL_MINOR = 12


def allowed_pythons(folder: Path, about: Metadata, tested: Sequence[str]) -> list[str]:
    """List them with the project's own first, and then those that are nearest to these."""
    wanted = SpecifierSet()
    with suppress(InvalidSpecifier):
        wanted = SpecifierSet(OPEN_BOUND.sub(r"\1", about.requires_python))
    claimed = re.findall(r"Python :: (3\.\d+)", "\n".join(about.classifiers))
    stated = re.findall(r"3\.\d+", text_of(folder / ".python-version"))[:1]
    for listed in (tested, claimed):
        stated += sorted(filter(None, listed), key=Version, reverse=True)
    own = [Version(python).minor for python in stated]

    def rank(minor: int) -> tuple[int, int]:
        nearest = abs(minor - (own[0] if own else _USUAL_MINOR))
        return own.index(minor) if minor in own else len(own), nearest

    minors = sorted({*_MINORS, *(minor for minor in own if minor > _MINORS[-1])})
    return list(filter(None, (_allowed(f"3.{each}", wanted) for each in sorted(minors, key=rank))))


def _allowed(python: str, wanted: SpecifierSet) -> str | None:
    """Return 3.10 if the project takes its newest release, or else a patch that it does take."""
    if f"{python}.99" in wanted:
        return python
    patches = (f"{python}.{patch}" for patch in range(30, -1, -1))
    return next((patch for patch in patches if patch in wanted), None)


def by_wheels(pythons: Sequence[str], wanted: Sequence[Requirement]) -> list[str]:
    """Put first the Pythons that the pins have wheels for. Under others, uv would compile them."""
    limited = [each for each in wanted if re.search("<|==|~", str(each.specifier))]
    with ThreadPoolExecutor(8) as pool:
        published = list(pool.map(releases, (each.name for each in limited)))

    def lacking(python: str) -> int:
        return sum(
            _lack_wheels([each for each in known if each.version in requirement.specifier], python)
            for requirement, known in zip(limited, published, strict=True)
            if applies(requirement, python)
        )

    return sorted(pythons, key=lacking)


def wheels_for_other_pythons(lock: Lock, python: str) -> bool:
    """Tell whether the lock compiles a release that has wheels, though not for this Python."""
    sources = (p for p in lock.packages if p.layer != COMPILED_LAYER and p.file[-4:] != ".whl")
    return any(
        _lack_wheels([r for r in releases(p.name) if r.version == Version(p.version)], python)
        for p in sources
    )


def _lack_wheels(known: Sequence[PublishedRelease], python: str) -> bool:
    wheels = [
        replace(r, files=tuple(f for f in r.files if f.package_type == "wheel")) for r in known
    ]
    for_linux = any("linux" in file.filename for each in wheels for file in each.files)
    return for_linux and not any(runs_on(each, python, this_platform()) for each in wheels)
