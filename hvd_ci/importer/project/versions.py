"""Have uv find the Python, the frameworks and the Horovod that fit a project.

A survey locks the project's requirements with no axis set, and so shows what pip would install.
The axes take those versions, and the cell is then locked as the matrix will have it.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from hvd_ci.importer.project import pythons
from hvd_ci.importer.project.entries import Entry
from hvd_ci.importer.project.model import Variant
from hvd_ci.importer.project.needs import Axes, Needs, is_built_on_mpi, settings
from hvd_ci.importer.project.trials import Trial, load, try_to_lock
from hvd_ci.lock.solvers.releases import PublishedRelease, releases
from hvd_ci.matrix import values
from hvd_ci.matrix.axes import HOROVOD
from hvd_ci.matrix.expand.catalog import builtin_axis_of, builtin_catalog
from hvd_ci.matrix.pip.markers import NEVER
from hvd_ci.spec.requirements import name_in
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput, Failed, Unavailable

_BUILD_FAILS = r"Failed to (?:download and )?build"
_LACKS_MODULE = re.compile(rf"{_BUILD_FAILS}\s+`([\w.-]+)==.*No module named '(\w+)", re.DOTALL)


@dataclass(frozen=True)
class Fit:
    variant: Variant
    axes: Axes
    # The variant's pins that no axis stands for.
    pins: list[str]
    trial: Trial | None = None


class Search:
    """Finds a cell for each variant of one project. It adds to `needs` what a survey shows."""

    def __init__(self) -> None:
        # Set once PyTorch's index has failed to answer.
        self.no_cpu_builds = False
        self._tried: dict[str, Fit | Failed | BadInput] = {}

    def fit(self, needs: Needs, variant: Variant, survey_only: bool = False) -> Fit:
        """Return the first cell that locks, or raise the error of the first that was tried."""
        order = [variant.python] if variant.python else needs.pythons
        errors: list[Failed | BadInput] = []
        compiling = None
        for limits in _framework_limits(needs, variant):
            for python in pythons.by_wheels(order, needs.requirements):
                # The oldest Python is still worth a try, since it has the oldest build tools.
                if _is_stuck(errors) and python != min(order, key=Version):
                    continue
                fit = self._once(python, needs, variant, limits, survey_only)
                if not isinstance(fit, Fit):
                    errors.append(fit)
                    continue
                if fit.trial and not pythons.wheels_for_other_pythons(fit.trial.lock, python):
                    return fit
                compiling = compiling or fit
            if compiling:
                return compiling
        raise errors[0]

    def _once(
        self, python: str, needs: Needs, variant: Variant, limits: list[str], survey_only: bool
    ) -> Fit | Failed | BadInput:
        on_python = replace(variant, python=python)
        key = repr((on_python, limits, survey_only, needs.entries, needs.as_of))
        if key not in self._tried:
            progress.step("init", f"resolving for {on_python}")
            try:
                self._tried[key] = self._on(python, needs, variant, limits, survey_only)
            except (Failed, BadInput) as error:
                self._tried[key] = error
        return self._tried[key]

    def _on(
        self, python: str, needs: Needs, variant: Variant, limits: list[str], survey_only: bool
    ) -> Fit:
        found = _survey(needs, python, variant, limits).lock.versions
        axes = _axes(needs, python, variant, found)
        pins = [
            pin
            for pin in variant.pins
            if (builtin_axis_of(name_in(pin)) or name_in(pin)) not in axes
        ]
        axes |= self._cpu_builds(needs, axes, variant)
        if survey_only:
            return Fit(variant, axes, pins, _try_without_builds(needs, axes, variant.pins, []))
        return Fit(variant, axes, pins, try_to_lock(needs.folder, needs.document(axes, pins)))

    def _cpu_builds(self, needs: Needs, axes: Axes, variant: Variant) -> Axes:
        """Return the axes that PyTorch's index has a CPU build for. PyPI's bring all of CUDA."""
        kinds = builtin_catalog().kinds
        theirs = (a for a in axes if a in kinds and "cpu" in kinds[a].local_builds)
        builds = {axis: f"{axes[axis]}+cpu" for axis in theirs if "+" not in axes[axis]}
        if builds and not (self.no_cpu_builds or needs.cuda):
            try:
                _try_without_builds(needs, axes | builds, variant.pins, [])
            except Unavailable:
                self.no_cpu_builds = True
            except Failed:
                pass
            else:
                return builds
        return {}


def _is_stuck(errors: Sequence[Failed | BadInput]) -> bool:
    """Tell a build that fails in the same way under three Pythons."""
    builds = [
        error.message.strip() for error in errors[-3:] if re.search(_BUILD_FAILS, error.message)
    ]
    causes = {re.sub(r"\S*/\S*", "", message.rpartition("\n")[2]) for message in builds}
    return len(builds) == 3 and len(causes) == 1


def unresolved(needs: Needs, variant: Variant) -> Fit:
    """Return a cell that leaves the versions to `hvd-ci lock`, for when no survey succeeds."""
    asked = [*(each.name for each in needs.requirements), *variant.pins]
    found = dict.fromkeys(map(name_in, asked), "")
    found |= dict.fromkeys(_lacking(needs, found), "")
    axes = _axes(needs, variant.python or needs.pythons[0], variant, found)
    return Fit(variant, axes, list(variant.pins))


def _lacking(needs: Needs, found: dict[str, str]) -> list[str]:
    """List the distributions that a cell needs, and that no requirement has brought."""
    catalog, present = builtin_catalog(), {builtin_axis_of(name) or name for name in found}
    wanted = [*needs.axes, *(a for each in needs.compiled.values() for a in each if a != "mpi")]
    if needs.horovod is not None:
        frameworks = needs.with_horovod or sorted(catalog.frameworks, key=lambda a: a != "torch")
        wanted += frameworks[:1] if {*present, *wanted}.isdisjoint(frameworks) else []
    lacking = (axis for axis in dict.fromkeys(wanted) if axis not in present)
    return [catalog.kinds[a].distribution if a in catalog.kinds else a for a in lacking]


def _survey(needs: Needs, python: str, variant: Variant, limits: list[str]) -> Trial:
    axes = {"controller": variant.mpi or "openmpi", "python": python}
    added: list[str] = []
    while True:
        try:
            trial = _try_without_builds(needs, axes, [*variant.pins, *added], limits)
        except Failed as error:
            if not _learn(needs, error):
                raise
            continue
        if not (lacking := [n for n in _lacking(needs, trial.lock.versions) if n not in added]):
            return trial
        added += lacking


def _learn(needs: Needs, error: Failed) -> bool:
    """Note a dependency that has to be compiled after a framework. Return whether it is news."""
    if needs.horovod is None and re.search(r"need horovod |build\s+`horovod", error.message):
        needs.horovod = Requirement(HOROVOD).specifier
        return True
    failed = _LACKS_MODULE.search(error.message)
    if not failed or (name := canonicalize_name(failed[1])) in needs.compiled:
        return False
    if failed[2] not in builtin_catalog().frameworks:
        return False
    needs.compiled[name] = [failed[2]]
    return True


def _try_without_builds(needs: Needs, axes: Axes, more: Sequence[str], limits: list[str]) -> Trial:
    """Lock a cell without Horovod and whatever else is compiled, and with no run of setup.py."""
    entries = needs.merged()
    if needs.about.file and not needs.about.static:
        required = filter(_is_entry, needs.about.requires(needs.extras))
        entries = [each for each in entries if not each.is_project]
        entries += [Entry("pip", text, "") for text in required]
    given = dict(settings(entries))
    pip = given.setdefault("pip", [])
    pip += more
    given.setdefault("constraints", []).extend(limits)
    left_out = {*needs.compiled, *([] if needs.horovod is None else [HOROVOD])} - {needs.own_axis}
    given["overrides"] = [name + NEVER for name in sorted(left_out)]
    baseline = {**axes, HOROVOD: "none", "as-of": needs.as_of, **given}
    return try_to_lock(needs.folder, {"baseline": baseline})


def _is_entry(text: str) -> bool:
    with suppress(ValueError):
        return bool(values.entry(text))
    return False


def _axes(needs: Needs, python: str, variant: Variant, found: dict[str, str]) -> Axes:
    """Give each framework its axis. One with no version gets the newest that the cell allows."""
    kinds, packages = builtin_catalog().kinds, {}
    after = {axis for each in needs.compiled.values() for axis in each}
    asked = {builtin_axis_of(name_in(pin)) for pin in variant.pins} | {*needs.axes, *after}
    for name, version in found.items():
        axis = builtin_axis_of(name) or ""
        if axis and (kinds[axis].extension or kinds[axis].conda or axis in asked):
            # A bare version could choose another build than the one that the project requires.
            spelt = f"{name}=={version}" if kinds[axis].variants else version
            packages[axis] = spelt if version else name
    # Without an axis, mpi4py comes as a wheel where it has one.
    packages = {a: packages[a] for a in kinds if a in packages and not kinds[a].compile}
    has_mpi = (
        variant.mpi
        or needs.mpi
        or "mpi" in after
        or any(is_built_on_mpi(builtin_axis_of(name) or "") for name in found)
    )
    usual = "openmpi" if needs.horovod is None else "openmpi-gloo"
    axes = {"controller": (variant.mpi or usual) if has_mpi else "gloo", "python": python}
    return {HOROVOD: _horovod(needs, variant, axes | packages), **axes, **packages}


def _horovods(needs: Needs, variant: Variant) -> list[PublishedRelease]:
    """List the releases of Horovod that the project takes, the newest first."""
    wanted = [
        needs.horovod,
        *(Requirement(p).specifier for p in variant.pins if name_in(p) == HOROVOD),
    ]
    return [
        release
        for release in reversed(releases(HOROVOD))
        if all(each is not None and each.contains(release.version) for each in wanted)
    ]


def _horovod(needs: Needs, variant: Variant, axes: Axes) -> str:
    """Return the newest release that no rule refuses beside these axes, or else the newest."""
    if needs.horovod is None:
        return "none"
    versions = [each.version for each in needs.horovod if each.operator == "=="]
    with suppress(Unavailable):
        versions = [str(release.version) for release in _horovods(needs, variant)]
    versions = list(filter(values.release, versions)) or ["0.28.1"]
    cells = (load(needs.folder, {"baseline": {**axes, HOROVOD: v}}).baseline for v in versions)
    return next(
        (v for v, cell in zip(versions, cells, strict=True) if not cell.refused), versions[0]
    )


def _framework_limits(needs: Needs, variant: Variant) -> Iterator[list[str]]:
    """Yield the constraints to try. An old Horovod first gets the frameworks of its day."""
    taken = _horovods(needs, variant) if needs.horovod is not None else []
    later = (r for r in releases(HOROVOD) if r.version.release[:2] > taken[0].version.release[:2])
    if taken and (ended := next((each.uploaded for each in later), None)):
        catalog, limits = builtin_catalog(), []
        for kind in (catalog.kinds[axis] for axis in catalog.frameworks):
            then = (
                r.version for r in releases(kind.distribution) if r.uploaded and r.uploaded < ended
            )
            if newest := max((each for each in then if not each.is_prerelease), default=None):
                names = {kind.distribution, *(each.distribution for each in kind.variants)}
                bound = Version(f"{newest.major}.{newest.minor + 1}")
                limits += [f"{name}<{bound}" for name in sorted(filter(None, names))]
        yield limits
    yield []
