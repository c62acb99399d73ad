"""The files of an installed distribution, and the other distributions that it needs."""

from __future__ import annotations

import csv
import os
import re
import sys
from pathlib import Path
from typing import Iterable, Iterator, Mapping

from packaging.requirements import InvalidRequirement, Requirement

from ..distributions import Distribution, canonical, distributions

PREFIX = Path(sys.prefix)


def everything() -> dict[str, Distribution]:
    return {each.name: each for each in distributions(sys.path)}


def site_of(dist: Distribution) -> Path:
    """Return a distribution's site-packages. An .egg-info may be a file, and not a folder."""
    return dist.metadata.parents[0 if dist.metadata.suffix == ".egg-info" else 1]


def files_of(dist: Distribution) -> Iterator[str]:
    """Yield a distribution's files, relative to its site-packages.

    A system's or vendor's package may have no RECORD, and name only its modules.
    """
    record, modules = (dist.metadata.with_name(name) for name in ("RECORD", "top_level.txt"))
    site = site_of(dist)
    if record.is_file():
        listed = [row[0] for row in csv.reader(record.read_text("utf-8").splitlines()) if row]
    else:
        names = modules.read_text().split() if modules.is_file() else [dist.name.replace("-", "_")]
        paths = (
            path for n in names for glob in (f"{n}/**/*", f"{n}.*") for path in site.glob(glob)
        )
        listed = [str(path) for path in paths]
    for name in listed:
        if (site / name).is_file():
            yield os.path.relpath(site / name, site)


def _declared(dist: Distribution, extra: str) -> Iterator[str]:
    for text in re.findall(r"^Requires-Dist: *(.+)", dist.head, re.MULTILINE):
        try:
            marker = Requirement(text).marker
        except InvalidRequirement:
            # Old releases have limits such as `>=1.9.*`, which only the name is needed of.
            text, _, condition = text.partition(";")
            text = re.split(r"[^\w.-]", text)[0]
            marker = Requirement(f"{text};{condition}").marker if condition else None
        if not marker or marker.evaluate({"extra": extra}):
            yield text


def closure(wanted: Iterable[str], present: Mapping[str, Distribution]) -> set[str]:
    """Return the installed distributions that these requirements bring in."""
    seen: set[tuple[str, str]] = set()
    waiting = list(wanted)
    while waiting:
        requirement = Requirement(waiting.pop())
        name = canonical(requirement.name)
        for extra in ("", *requirement.extras):
            if name in present and (name, extra) not in seen:
                seen.add((name, extra))
                waiting += _declared(present[name], extra)
    return {name for name, _ in seen}
