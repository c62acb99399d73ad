"""The date as of which a cell's packages are resolved."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

from packaging.requirements import Requirement

from hvd_ci.lock.solvers.releases import find_release, releases
from hvd_ci.matrix.model import Cell, Platform, Release
from hvd_ci.matrix.pip.requested import applies
from hvd_ci.spec import requirements

# Long enough for a release's companions to appear, and short enough to miss what breaks it.
GRACE = timedelta(days=14)
# A package that is newer than this may need more of its companions than it declares.
LEAD = timedelta(days=365)


def undated(cell: Cell) -> list[str]:
    """The distributions that the cell's date does not limit."""
    kinds = cell.kinds.values() if cell.as_of == "auto" else ()
    return [name for kind in kinds for name in kind.undated]


def _pinned(name: str, version: str) -> date | None:
    release = find_release(name, version)
    return release.uploaded.date() if release and release.uploaded else None


def _first_allowed(wanted: Requirement) -> date | None:
    allowed = (each for each in releases(wanted.name) if wanted.specifier.contains(each.version))
    usable = (each for each in allowed if not each.yanked and not each.version.is_prerelease)
    return min((each.uploaded.date() for each in usable if each.uploaded), default=None)


def _has_wheels_for(python: str) -> date:
    """Python 3.N came out in October of the year 2011 + N, and most wheels by the next spring."""
    return date(2012 + int(python.split(".")[1]), 3, 1)


def _last_pin(cell: Cell, dates: dict[str, date]) -> date:
    newest = max(dates.values())
    others = max((day for name, day in dates.items() if name not in undated(cell)), default=newest)
    if newest - others > LEAD or others < _has_wheels_for(cell.python):
        return newest
    return others


def as_of(
    cell: Cell, platform: Platform, also_needed: Iterable[str] = (), commits: Iterable[date] = ()
) -> str | None:
    """The last moment whose releases the cell may use."""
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
    least = [*firsts, *commits, *([] if cell.horovod else [_has_wheels_for(cell.python)])]
    last = _last_pin(cell, dates) + GRACE
    return f"{max([last, *(each + GRACE for each in least if each > last)])}T23:59:59Z"
