"""The files of an installed distribution, and the other distributions that it needs."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Iterable, Iterator, Mapping

from ..distributions import Distribution, distributions, recorded_files
from ..requirements import walk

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
        listed = recorded_files(record)
    else:
        names = modules.read_text().split() if modules.is_file() else [dist.name.replace("-", "_")]
        paths = (
            path for n in names for glob in (f"{n}/**/*", f"{n}.*") for path in site.glob(glob)
        )
        listed = [str(path) for path in paths]
    for name in listed:
        if (site / name).is_file():
            yield os.path.relpath(site / name, site)


def closure(wanted: Iterable[str], present: Mapping[str, Distribution]) -> set[str]:
    """Return the installed distributions that these requirements bring in."""
    return walk(list(wanted), (), (), present)[1]
