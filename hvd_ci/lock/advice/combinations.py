"""Find the fewest changes of version after which a cell is published and no rule refuses it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from hvd_ci.lock import lock_inputs
from hvd_ci.lock.solvers.releases import PublishedRelease, find_release, releases
from hvd_ci.matrix import cuda
from hvd_ci.matrix.axes import EXISTING, HOROVOD, Package, Release
from hvd_ci.matrix.expand.rules import rules_for
from hvd_ci.matrix.model import Cell, Matrix, Platform
from hvd_ci.spec import requirements

Changes = dict[str, Version]

_PYTHONS = [Version(f"3.{minor}") for minor in range(7, 20)]
_MOST_CHANGES = 3
_MOST_OFFERED = 4


def runs_on(release: PublishedRelease, python: str, platform: Platform) -> bool:
    """Return whether a release has a file for this Python. A source package counts."""
    minor = Version(python).minor
    for file in release.files:
        if file.package_type == "sdist":
            return True
        with suppress(InvalidWheelFilename):
            for tag in parse_wheel_filename(file.filename)[3]:
                is_linux = "linux" in tag.platform and platform in tag.platform
                here = is_linux or tag.platform == "any"
                stable = tag.abi == "abi3" and int(tag.interpreter[3:]) <= minor
                if here and (stable or tag.interpreter in ("py3", f"py3{minor}", f"cp3{minor}")):
                    return True
    return False


def _with(cell: Cell, axis: str, version: Version) -> Cell:
    """Return the cell with another version on one axis."""
    text = str(version)
    if axis == "python":
        moved = replace(cell, python=text)
    elif axis == HOROVOD:
        moved = replace(cell, horovod=Release(text))
    else:
        package = Package(text, text, cell.packages[axis].distribution)
        moved = replace(cell, packages={**cell.packages, axis: package})
    return replace(moved, cuda=cuda.default_for(moved)) if cuda.is_default(cell) else moved


def _closest(
    wanted: Version, known: Sequence[Version], works: Callable[[Version], bool]
) -> list[Version]:
    """Return the nearest older and the nearest newer version that work, where there are any."""
    sides = ([v for v in reversed(known) if v < wanted], [v for v in known if v > wanted])
    return [version for side in sides if (version := next(filter(works, side), None))]


class NearestCellSearch:
    """Searches the versions near one cell's.

    Only the default index is asked, so a package that comes from another stays as it is.
    """

    def __init__(self, matrix: Matrix, cell: Cell, platform: Platform) -> None:
        self._matrix, self._cell, self._platform = matrix, cell, platform
        indexes = lock_inputs.indexes_of(matrix, cell)
        self._elsewhere = {requirements.name_in(name) for i in indexes for name in i.packages}

    def versions(self, cell: Cell) -> dict[str, Version]:
        """Return the version of each axis that is one release of the default index."""
        pinned = {HOROVOD: cell.horovod.version} if isinstance(cell.horovod, Release) else {}
        for axis, package in cell.packages.items():
            if package.version and not package.source and axis not in cell.existing:
                pinned[axis] = package.version
        return {
            axis: Version(version)
            for axis, version in pinned.items()
            if not Version(version).local and self.name(cell, axis) not in self._elsewhere
        }

    def name(self, cell: Cell, axis: str) -> str:
        return requirements.distribution_of(cell, axis, self._platform)

    def unpublished(self, cell: Cell) -> Iterator[str]:
        """List the axes whose release the index lacks for this Python and platform."""
        if cell.python == EXISTING:
            return
        for axis, version in self.versions(cell).items():
            if releases(name := self.name(cell, axis)):
                release = find_release(name, str(version))
                if not (release and runs_on(release, cell.python, self._platform)):
                    yield axis

    def _faults(self, cell: Cell) -> dict[str, list[str]]:
        """Return each reason why the cell cannot work, with the axes that could mend it."""
        refusing = {rule.id for rule in rules_for(cell, self._matrix.rules) if rule.refusal}
        by_rule = {
            f"rule {each.rule.id}": [a for c in (*each.when, *each.unless) for a, _ in c.patterns]
            for each in self._matrix.rules
            if each.rule.id in refusing
        }
        return by_rule | {axis: ["python", axis] for axis in self.unpublished(cell)}

    def _choices(self, cell: Cell, axis: str) -> tuple[Version, list[Version]] | None:
        """Return an axis's version and all that it could be, or None if it cannot change."""
        if axis == "python":
            if cell.existing:
                return None
            minor = Version(f"3.{Version(cell.python).minor}")
            return minor, _PYTHONS
        if not (version := self.versions(cell).get(axis)):
            return None
        package = cell.packages.get(axis)
        # The distribution can depend on the version, as tensorflow-cpu does.
        usual = cell.catalog.every_kind[axis].releases
        name = (package and package.distribution) or usual or self.name(cell, axis)
        final = (each for each in releases(name) if not (each.yanked or each.version.is_prerelease))
        return version, [each.version for each in final]

    def _fixes(self, cell: Cell, changes: Changes, left: int) -> Iterator[Changes]:
        """Yield the ways to mend the cell with `left` more changes."""
        faults = self._faults(cell)
        for axis in dict.fromkeys(axis for axes in faults.values() for axis in axes):
            if axis in changes or not (choices := self._choices(cell, axis)):
                continue

            def helps(version: Version, axis: str = axis) -> bool:
                after = self._faults(_with(cell, axis, version))
                return bool(faults.keys() - after.keys()) if left > 1 else not after

            for version in _closest(*choices, helps):
                more = {**changes, axis: version}
                if left > 1:
                    yield from self._fixes(_with(cell, axis, version), more, left - 1)
                else:
                    yield more

    def nearest(self) -> str:
        """Describe the changes that help, as in "python 3.9 or torch 2.3.0", or return ""."""
        for count in range(1, _MOST_CHANGES + 1):
            fixes = {frozenset(each.items()): each for each in self._fixes(self._cell, {}, count)}
            if fixes:
                offered = list(fixes.values())[:_MOST_OFFERED]
                texts = (" with ".join(f"{a} {v}" for a, v in each.items()) for each in offered)
                return (" or " if count == 1 else ", or ").join(texts)
        return ""
