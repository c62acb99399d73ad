"""Choose the date as of which a cell's packages are resolved."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

from packaging.requirements import Requirement

from hvd_ci.lock.solvers.releases import find_release, releases
from hvd_ci.matrix.axes import Release
from hvd_ci.matrix.model import Cell, Platform
from hvd_ci.matrix.pip.requested import applies
from hvd_ci.spec import requirements

# Long enough for a release's companions to appear, and short enough to miss what breaks it.
GRACE = timedelta(days=14)
# A package that is newer than this may need more of its companions than it declares.
LEAD = timedelta(days=365)


def undated(cell: Cell) -> list[str]:
    """List the distributions that the cell's date does not limit."""
    kinds = cell.kinds.values() if cell.as_of == "auto" else ()
    return [name for kind in kinds for name in kind.undated]


def _pinned(name: str, version: str) -> date | None:
    release = find_release(name, version)
    return release.uploaded.date() if release and release.uploaded else None


def _first_allowed(wanted: Requirement) -> date | None:
    """Return the day on which a release first met this requirement."""
    allowed = (each for each in releases(wanted.name) if wanted.specifier.contains(each.version))
    usable = (each for each in allowed if not each.yanked and not each.version.is_prerelease)
    return min((each.uploaded.date() for each in usable if each.uploaded), default=None)


def _has_wheels_for(python: str) -> date:
    """Estimate the day by which most packages had wheels for this Python.

    Python 3.N came out in October of the year 2011 + N, and most wheels by the next spring.
    """
    return date(2012 + int(python.split(".")[1]), 3, 1)


def _last_pin(cell: Cell, dates: dict[str, date]) -> date:
    """Return the day of the newest pin. An undated one counts only if the others are too old."""
    newest = max(dates.values())
    others = max((day for name, day in dates.items() if name not in undated(cell)), default=newest)
    if newest - others > LEAD or others < _has_wheels_for(cell.python):
        return newest
    return others


def as_of(
    cell: Cell, platform: Platform, also_needed: Iterable[str] = (), commits: Iterable[date] = ()
) -> str | None:
    """Return the last moment whose releases the cell may use, or None for no limit."""
    if cell.as_of != "auto":
        return None if cell.as_of == "none" else f"{cell.as_of}T23:59:59Z"
    released = [each for each in cell.packages.values() if not (each.source or each.listed)]
    if cell.existing or not all(p.version and (p.oldest or not p.is_range) for p in released):
        return None
    limits = [*requirements.constraints(cell, with_files=True), *requirements.overrides(cell, True)]
    asked = [*cell.requested.all_of("pip"), *requirements.overrides(cell, True), *also_needed]
    every = [*requirements.requirements(cell, platform), *asked, *limits]
    pins = requirements.exact_pins([t for t in every if applies(Requirement(t), cell.python)])
    for axis, package in cell.packages.items():
        if package.oldest and package.version:
            pins[requirements.distribution_of(cell, axis, platform)] = package.version
    if isinstance(cell.horovod, Release):
        pins["horovod"] = cell.horovod.version
    if not (released or cell.horovod) or not pins:
        return None
    wanted = [each for each in map(Requirement, asked) if applies(each, cell.python)]
    with ThreadPoolExecutor(8) as pool:
        days = zip(pins, pool.map(_pinned, pins, pins.values()), strict=True)
        dates = {name: day for name, day in days if day}
        # A requirement that nothing of that day meets moves the date, as a pin does.
        firsts = list(filter(None, pool.map(_first_allowed, wanted)))
    if not dates:
        return None
    must_include = [*firsts, *commits]
    if not cell.horovod:
        must_include.append(_has_wheels_for(cell.python))
    day = _last_pin(cell, dates) + GRACE
    if must_include and max(must_include) > day:
        day = max(must_include) + GRACE
    return f"{day}T23:59:59Z"
