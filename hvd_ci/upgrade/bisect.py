"""Find which release, or which of an upgrade's changes, makes the difference."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from packaging.version import Version

from hvd_ci.matrix.expand.vary import vary
from hvd_ci.matrix.model import Cell, Matrix, Requested
from hvd_ci.matrix.pip.requested import entries_in, read_requested, setting_of
from hvd_ci.matrix.problems import Problems
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput
from hvd_ci.upgrade.axis import axis_named, parse_release, releases_of, with_releases
from hvd_ci.upgrade.search import Trial, find_edge, smallest_failing

# Settings that can break a cell as an axis can.
_SETTINGS = (
    "pip", "extra_pip", "apt", "conda", "constraints", "overrides", "build_constraints", "patches",
    "env",
)  # fmt: skip


@dataclass(frozen=True)
class BisectResult:
    good: str
    bad: str
    steps: list[tuple[str, Trial]]
    skipped: list[str]
    summary: str
    # The smallest set of changes that fails, where two cells were compared.
    changes: list[str] | None = None


def along_axis(
    matrix: Matrix,
    cell: Cell,
    axis_name: str,
    ends: tuple[str, str],
    pre: bool,
    judge: Callable[[Cell], Trial],
) -> BisectResult:
    (variant, good), (other, bad) = map(parse_release, ends)
    if variant and other and variant != other:
        raise BadInput(f"--good and --bad name two packages, {variant} and {other}")
    axis = releases_of(matrix, cell, axis_named(matrix, axis_name), variant or other)
    axis = replace(axis, local=good.local or bad.local or axis.local)
    versions = axis.between(good, bad, pre)
    package = axis.variant or axis.name
    progress.say(f"{len(versions)} releases of {package} from {good} to {bad}")

    def try_release(version: Version) -> Trial:
        return judge(with_releases(matrix, cell, {axis.name: axis.spell(version)}))

    boundary = find_edge(versions, try_release)
    good, bad = boundary.good, boundary.bad
    change = f"broke in {bad}" if good < bad else f"was fixed in {good}"
    if skipped := [str(version) for version in boundary.skipped]:
        change += f", or in one that could not be tried: {', '.join(skipped)}"
    steps = [(str(version), trial) for version, trial in boundary.steps]
    summary = f"{package} {good} is good and {bad} is bad: it {change}"
    return BisectResult(str(good), str(bad), steps, skipped, summary)


def _explicit_axes(cell: Cell) -> dict[str, str | None]:
    """Return a cell's axes without the packages that are only listed, which go with `pip`."""
    listed = [axis for axis, package in cell.packages.items() if package.listed]
    return {**cell.axes, **dict.fromkeys(listed)}


def between_cells(
    matrix: Matrix, good: Cell, bad: Cell, judge: Callable[[Cell], Trial]
) -> BisectResult:
    before, after = _explicit_axes(good), _explicit_axes(bad)
    changes = {
        axis: f"{axis} {before[axis] or 'none'} -> {after[axis] or 'none'}"
        for axis in before
        if before[axis] != after[axis]
    }
    settings = (key for key in _SETTINGS if getattr(good, key) != getattr(bad, key))
    changes.update({key: f"{key.replace('_', '-')} changed" for key in settings})
    if not changes:
        raise BadInput(f"{good.name} and {bad.name} do not differ")

    def mixed(keys: tuple[str, ...]) -> Cell:
        start = replace(good, **{key: getattr(bad, key) for key in keys if key in _SETTINGS})
        axes = {key: after[key] for key in keys if key in after}
        setting = setting_of(
            vars(vary(matrix, replace(start, requested=Requested()), axes)), matrix.indexes
        )
        problems = Problems(matrix.path)
        requested = read_requested(problems, entries_in(vars(start)), setting)
        problems.raise_if_any()
        return vary(matrix, replace(start, requested=requested), axes)

    def try_changes(keys: tuple[str, ...]) -> Trial:
        try:
            cell = mixed(keys)
        except BadInput as error:
            return Trial("skipped", error.message)
        return judge(cell)

    def describe(keys: tuple[str, ...]) -> str:
        return ", ".join(changes[key] for key in keys) or "no change"

    boundary = smallest_failing(list(changes), try_changes)
    return BisectResult(
        good.name,
        bad.name,
        [(describe(keys), trial) for keys, trial in boundary.steps],
        [describe(keys) for keys in boundary.skipped],
        f"the smallest set of changes that fails: {describe(boundary.bad)}",
        [changes[key] for key in boundary.bad],
    )
