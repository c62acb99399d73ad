"""Choose a Python, a Horovod and frameworks that agree with a project, with no network."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from hvd_ci.importer.yaml_writer import flow, read_back
from hvd_ci.matrix import values
from hvd_ci.matrix.axes import HOROVOD
from hvd_ci.matrix.expand.catalog import builtin_axis_of, builtin_catalog
from hvd_ci.matrix.pip.requested import applies


@dataclass(frozen=True)
class Needs:
    """What a project asks of its baseline."""

    python: SpecifierSet
    # The Pythons that the project says it is used with, which are tried first.
    usual_pythons: Sequence[str]
    requirements: Sequence[Requirement]
    # These limit versions, but ask for nothing.
    constraints: Sequence[Requirement]


@dataclass(frozen=True)
class Baseline:
    axes: dict[str, str]
    # What could not be made to agree.
    warnings: list[str]


@cache
def _releases_yaml() -> dict[str, Any]:
    text = Path(__file__).with_name("releases.yaml").read_text(encoding="utf-8")
    return dict(yaml.load(text, Loader=yaml.BaseLoader))


def choose_baseline(needs: Needs) -> Baseline:
    """Return the baseline of the first Python that gives the fewest warnings."""
    known: list[str] = _releases_yaml()["python"]
    ordered = sorted(known, key=lambda python: python not in needs.usual_pythons)
    allowed = [version for python in ordered if (version := _allowed(python, needs.python))]
    tried = []
    for python in allowed or known[:1]:
        tried.append(_Choice(python, needs).baseline())
        if not tried[-1].warnings:
            break
    best = min(tried, key=lambda each: len(each.warnings))
    if not allowed:
        best.warnings.append(f"no Python that init knows is {needs.python}. Set `python` yourself")
    return best


def _allowed(python: str, wanted: SpecifierSet) -> str | None:
    """Return 3.10 if the project takes its newest release, or else a patch that it does take."""
    if f"{python}.99" in wanted:
        return python
    patches = (f"{python}.{patch}" for patch in range(30, -1, -1))
    return next((patch for patch in patches if patch in wanted), None)


class _Choice:
    """The best baseline for one Python."""

    def __init__(self, python: str, needs: Needs) -> None:
        self._python = python
        self._wanted = [each for each in needs.requirements if applies(each, python)]
        self._limits = self._wanted + [each for each in needs.constraints if applies(each, python)]
        self._axes = {HOROVOD: "0.28.1", "controller": "gloo", "python": python}

    def baseline(self) -> Baseline:
        kinds = builtin_catalog().kinds
        named = {builtin_axis_of(each.name) or "" for each in self._wanted} - {""}
        compiled = (kinds[axis].compile for axis in named)
        if any(each and "mpi" in each.after for each in compiled):
            self._axes["controller"] = "openmpi-gloo"
        warnings = []
        for axis in (HOROVOD, *self._frameworks(named | {kinds[axis].needs for axis in named})):
            version = next((each for each in self._releases(axis) if self._works(axis, each)), None)
            wanted = f"{self._distribution(axis)}{self._specifier(axis)}"
            if version:
                self._axes[axis] = self._axis_value(axis, version)
                self._limits.append(Requirement(f"{self._distribution(axis)}=={version}"))
            else:
                self._axes.setdefault(axis, wanted)
                warnings.append(
                    f"init knows no release for {wanted} that suits Python {self._python} and the "
                    f"other requirements. Check `{axis}` and `python`"
                )
        return Baseline(self._axes, warnings)

    def _frameworks(self, named: set[str]) -> list[str]:
        described = _releases_yaml()["packages"]
        known = [axis for axis in described if axis != HOROVOD]
        words = [canonicalize_name(each.name) for each in self._wanted]
        # As in horovod[pytorch].
        words += [canonicalize_name(extra) for each in self._wanted for extra in each.extras]
        implied = [
            axis
            for axis in known
            if any(re.fullmatch(described[axis]["implied-by"], word) for word in words)
        ]
        return [axis for axis in known if axis in named] or implied or known[:1]

    def _about(self, axis: str, requirements: Sequence[Requirement]) -> list[Requirement]:
        return [
            each for each in requirements if axis in (builtin_axis_of(each.name), each.name.lower())
        ]

    def _distribution(self, axis: str) -> str:
        usual = builtin_catalog().every_kind[axis].distribution
        wanted = self._about(axis, self._wanted)
        return canonicalize_name(wanted[0].name) if wanted else usual

    def _specifier(self, axis: str) -> SpecifierSet:
        limits = self._about(axis, self._limits)
        return SpecifierSet(",".join(str(each.specifier) for each in limits))

    def _axis_value(self, axis: str, version: str) -> str:
        """Spell a version with its distribution where a bare one could choose another build."""
        has_builds = builtin_catalog().every_kind[axis].variants
        return f"{self._distribution(axis)}=={version}" if has_builds else version

    def _releases(self, axis: str) -> Iterator[str]:
        """Yield the known releases that suit this Python and the project's requirements."""
        wanted = self._specifier(axis)
        listed: dict[str, Any] = _releases_yaml()["packages"][axis]["releases"]
        exact = (values.release(each.version) for each in wanted if each.operator == "==")
        if pin := max(filter(None, exact), key=Version, default=None):
            series = [v for v in listed if Version(v).release[:2] == Version(pin).release[:2]]
            same = [v for v in series if Version(v) == Version(Version(pin).public)]
            listed = {pin: listed[(same or series)[0]]} if series else {}
        python = Version(self._python).release[:2]
        for version, release in listed.items():
            first, last = (Version(each).release for each in release["python"])
            fits = first <= python <= last and wanted.contains(version, prereleases=True)
            if fits and self._agree(release.get("with", ())):
                yield version

    def _works(self, axis: str, version: str) -> bool:
        """Return whether the rules allow a release, and their pins agree with the project."""
        if axis == HOROVOD:
            return True
        axes = {**self._axes, axis: self._axis_value(axis, version)}
        cell = read_back([f"baseline: {flow(axes)}"]).baseline
        return not cell.refused and self._agree([pin for rule in cell.rules for pin in rule.pins])

    def _agree(self, requirements: Sequence[str]) -> bool:
        """Return whether each requirement can be met together with the project's own."""
        for wanted in map(Requirement, requirements):
            name = canonicalize_name(wanted.name)
            own = (each.specifier for each in self._limits if canonicalize_name(each.name) == name)
            if not _satisfiable(SpecifierSet(",".join(map(str, (wanted.specifier, *own))))):
                return False
        return True


def _satisfiable(wanted: SpecifierSet) -> bool:
    """Return whether any version fits. If one does, so does a bound, or one just beside them."""
    bounds = [values.release(each.version.removesuffix(".*")) or "0" for each in wanted]
    above = [f"{Version(bound).base_version}.0.0.1" for bound in bounds]
    return any(wanted.contains(each, prereleases=True) for each in (*bounds, *above, "0"))
