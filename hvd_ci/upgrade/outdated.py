"""Find a cell's newer releases, whether they resolve there, and what the rules say of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version
from pypi_simple import DistributionPackage

from hvd_ci.lock.existing import Surveyor
from hvd_ci.lock.locker import Locker, this_platform
from hvd_ci.lock.solvers.releases import PublishedRelease
from hvd_ci.matrix.axes import EXISTING, HOROVOD
from hvd_ci.matrix.expand.rules import note
from hvd_ci.matrix.model import Cell, Matrix, Platform
from hvd_ci.spec.requirements import base_of, distribution_of
from hvd_ci.support import digests
from hvd_ci.support.errors import Failed
from hvd_ci.upgrade.axis import pinned_version, releases_of, unrefused, with_releases


@dataclass(frozen=True)
class NewerRelease:
    cell: str
    axis: str
    current: str
    version: str
    resolves: bool
    # Why not, or which release of its companion it takes.
    detail: str
    refused: bool
    notes: list[str]


def _installable(file: DistributionPackage, python: str, platform: Platform) -> bool:
    """Return whether a file could be installed. This quick look spares most resolutions."""
    release = Version(python).release[:2]
    with suppress(InvalidSpecifier):
        if not SpecifierSet(file.requires_python or "").contains(f"{release[0]}.{release[1]}.99"):
            return False
    try:
        tags = parse_wheel_filename(file.filename)[3]
    except InvalidWheelFilename:
        return file.package_type == "sdist"
    abi = "cp37m" if release == (3, 7) else f"cp{release[0]}{release[1]}"
    usable = [*cpython_tags(release, [abi], ["any"]), *compatible_tags(release, None, ["any"])]
    pythons = {(tag.interpreter, tag.abi) for tag in usable}
    platforms = [tag.platform for tag in tags if (tag.interpreter, tag.abi) in pythons]
    return any(name == "any" or ("linux" in name and name.endswith(platform)) for name in platforms)


def _newer_than(
    current: Version, published: Sequence[PublishedRelease], every: bool
) -> list[PublishedRelease]:
    newer = [
        release
        for release in published
        if release.version > current and not release.yanked and not release.version.is_prerelease
    ]
    last_of_series = {release.version.release[:2]: release for release in newer}
    return newer if every else list(last_of_series.values())


def _at_least_current(cell: Cell, axis: str) -> str:
    """Return a lower bound, lest `resolution: lowest` go back to a release that pins nothing."""
    current = pinned_version(cell, axis)
    return f"{cell.kinds[axis].distribution}>={current.public if current else 0}"


def unpinned_axes(cell: Cell, axes: Sequence[str]) -> dict[str, str]:
    """Return the values of the axes that have no one release to be newer than."""
    horovod = [HOROVOD] if cell.horovod else []
    names = axes or [*horovod, *cell.packages]
    return {name: cell.axes[name] or "none" for name in names if not pinned_version(cell, name)}


class ReleaseFinder:
    def __init__(self, matrix: Matrix, surveyor: Surveyor) -> None:
        self._matrix = matrix
        self._locker = Locker(matrix, surveyor=surveyor)
        self._platform = this_platform()
        self._resolved: dict[str, tuple[bool, str]] = {}

    def newer(self, cell: Cell, axes: Sequence[str], every: bool) -> Iterator[NewerRelease]:
        """Yield the last release of each newer minor series, or with `every` all of them."""
        for name in axes or (HOROVOD, *cell.packages):
            if not (current := pinned_version(cell, name)):
                continue
            axis = releases_of(self._matrix, cell, name)
            # Its releases pin these, so they can only move together.
            companions = [a for a, kind in cell.kinds.items() if kind.moves_with == name]
            companions = [a for a in companions if a not in cell.existing]
            unpinned = {each: _at_least_current(cell, each) for each in companions}
            for release in _newer_than(current, axis.published, every):
                changes = {name: axis.spell(release.version), **unpinned}
                trial = with_releases(self._matrix, cell, changes)
                if missing := self._missing_file(cell, name, release):
                    resolves, detail = False, missing
                else:
                    resolves, detail = self._resolve(trial, companions)
                rules = [rule for rule in trial.rules if rule not in cell.rules]
                refused = any(rule.refusal for rule in rules)
                notes = [note(rule) for rule in rules]
                version = str(release.version)
                yield NewerRelease(
                    cell.name, name, str(current), version, resolves, detail, refused, notes
                )

    def _missing_file(self, cell: Cell, axis: str, release: PublishedRelease) -> str | None:
        files: Sequence[DistributionPackage] = release.files
        if axis != HOROVOD and cell.kinds[axis].compile:
            files = [file for file in files if file.package_type == "sdist"]
            if not files:
                return "it has no source package to compile"
        # Only the lock knows which Python an existing one is.
        if cell.python == EXISTING:
            return None
        if any(_installable(file, cell.python, self._platform) for file in files):
            return None
        return f"it has no build for Python {cell.python}"

    def _resolve(self, cell: Cell, companions: list[str]) -> tuple[bool, str]:
        cell = unrefused(self._matrix, cell)
        inputs = self._locker.inputs(cell, self._platform)
        # Cells that differ only in controller resolve alike.
        key = digests.of_json(
            {**inputs, "conda": cell.python, "base": cell.existing and base_of(cell)}
        )
        if key not in self._resolved:
            try:
                versions = self._locker.resolve(cell, self._platform).versions
                taken = [f"{each} {versions[distribution_of(cell, each)]}" for each in companions]
                self._resolved[key] = True, f"with {' and '.join(taken)}" if taken else ""
            except Failed as error:
                why = error.message.partition("\n")[2] or error.message
                self._resolved[key] = False, " ".join(why.split())
        return self._resolved[key]
