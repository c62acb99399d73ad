"""For a cell that asks for what was never published, the nearest versions that were."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from hvd_ci.matrix.model import Cell, Matrix, Package, Platform
from hvd_ci.matrix.rules import rules_for
from hvd_ci.recipe import conda, lock_inputs, requirements
from hvd_ci.recipe.releases import PublishedRelease, find_release, releases
from hvd_ci.support.errors import Failed, Impossible

_MINORS = range(7, 20)


def runs_on(release: PublishedRelease, python: str, platform: Platform) -> bool:
    """Whether it has a file for this Python. A source package counts, since it may compile."""
    minor = Version(python).minor
    for file in release.files:
        if file.package_type == "sdist":
            return True
        with suppress(InvalidWheelFilename):
            for tag in parse_wheel_filename(file.filename)[3]:
                here = tag.platform == "any" or (
                    "linux" in tag.platform and platform in tag.platform
                )
                stable = tag.abi == "abi3" and int(tag.interpreter[3:]) <= minor
                if here and (stable or tag.interpreter in ("py3", f"py3{minor}", f"cp3{minor}")):
                    return True
    return False


def _nearest(
    wanted: Version, known: Iterable[Version], works: Callable[[str], bool]
) -> list[Version]:
    """The closest that works on each side."""
    ordered = sorted(known)
    sides = ([v for v in reversed(ordered) if v < wanted], [v for v in ordered if v > wanted])
    return [found for side in sides if (found := next((v for v in side if works(str(v))), None))]


def _is_allowed(matrix: Matrix, cell: Cell) -> bool:
    return not any(rule.refusal for rule in rules_for(cell, matrix.rules))


def _missing_release(
    matrix: Matrix, cell: Cell, axis: str, version: str, platform: Platform
) -> Impossible | None:
    name = requirements.distribution_of(cell, axis, platform)
    release = find_release(name, version)
    if not releases(name) or (release and runs_on(release, cell.python, platform)):
        return None

    def with_version(other: str) -> bool:
        package = Package(other, other, cell.packages[axis].distribution)
        return _is_allowed(matrix, replace(cell, packages={**cell.packages, axis: package}))

    def with_python(other: str) -> bool:
        has_file = release is not None and runs_on(release, other, platform)
        return has_file and _is_allowed(matrix, replace(cell, python=other))

    final = (each for each in releases(name) if not (each.yanked or each.version.is_prerelease))
    usable = (each.version for each in final if runs_on(each, cell.python, platform))
    pythons = (Version(f"3.{minor}") for minor in _MINORS)
    choices = [
        *(f"python {each}" for each in _nearest(Version(cell.python), pythons, with_python)),
        *(f"{axis} {each}" for each in _nearest(Version(version), usable, with_version)),
    ]
    lacks = f"no wheel for Python {cell.python} on {platform}" if release else "no such release"
    use = f"use {' or '.join(choices)}" if choices else f"set {axis} to none"
    return Impossible(
        f"{name} {version}: the index has {lacks}", f"At {matrix.place(cell, axis)}, {use}."
    )


def missing_release(matrix: Matrix, cell: Cell, platform: Platform) -> Impossible | None:
    """Only the default index is asked, so a package that comes from another is passed over."""
    elsewhere = {
        requirements.name_in(name)
        for index in lock_inputs.indexes_of(matrix, cell)
        for name in index.packages
    }
    for axis, package in cell.packages.items():
        if package.is_range or package.source or axis in cell.existing or not package.version:
            continue
        name = requirements.distribution_of(cell, axis, platform)
        if Version(package.version).local or name in elsewhere:
            continue
        if missing := _missing_release(matrix, cell, axis, package.version, platform):
            return missing
    return None


def missing_python(matrix: Matrix, cell: Cell, platform: Platform) -> Impossible | None:
    """conda-forge skipped some patch releases, and stopped 3.7 early."""

    def newest(versions: str) -> str | None:
        with suppress(Failed):
            solved = conda.solve([f"python {versions}"], platform)
            return next(package.version for package in solved if package.name == "python")
        return None

    if cell.existing or newest(f"{cell.python}.*"):
        return None
    minor = f"3.{Version(cell.python).minor}"
    other = newest(f">={minor},<{cell.python}") or newest(f"{minor}.*") or newest(f"<{minor}")
    return Impossible(
        f"conda-forge has no Python {cell.python} for {platform}",
        f"At {matrix.place(cell, 'python')}, use python {other or 'existing'}.",
    )
