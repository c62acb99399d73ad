"""Say where failures line up with an axis."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from packaging.version import InvalidVersion, Version

from hvd_ci.results.model import Axes, CaseId, CellResult, Failure, Outcome, Pattern
from hvd_ci.results.names import comparable, describe


def find_patterns(cells: Sequence[CellResult], failures: Sequence[Failure]) -> tuple[Pattern, ...]:
    """Return the conditions that explain failed builds, then those that explain failed tests."""
    typed = [cell for cell in cells if cell.axes]
    builds = [(cell.axes, cell.record.status == "failed") for cell in typed if cell.record]
    unbuilt = [axes for axes, failed in builds if failed]
    text = explain(unbuilt, [axes for axes, failed in builds if not failed])
    patterns = [Pattern(text, ())] if text else []

    # Tests mostly fail together, so each spread of outcomes is explained once.
    spreads: dict[tuple[Outcome, ...], list[CaseId]] = defaultdict(list)
    for failure in failures:
        outcomes = (cell.outcomes.get(failure.test, Outcome.SKIPPED) for cell in typed)
        spreads[tuple(outcomes)].append(failure.test)
    explained: dict[str, list[CaseId]] = defaultdict(list)
    for spread, tests in spreads.items():
        seen = list(zip((cell.axes for cell in typed), spread, strict=True))
        failing = [axes for axes, outcome in seen if outcome.bad]
        if text := explain(failing, [axes for axes, outcome in seen if outcome is Outcome.PASSED]):
            explained[text] += tests
    largest_first = sorted(explained.items(), key=lambda item: -len(item[1]))
    return (*patterns, *(Pattern(text, tuple(sorted(tests))) for text, tests in largest_first))


def explain(failing: Sequence[Axes], passing: Sequence[Axes]) -> str | None:
    """Return the simplest condition that holds for all failing cells and for no passing one."""
    if not failing or not passing:
        return None
    failing, passing = list(map(comparable, failing)), list(map(comparable, passing))
    axes = list(dict.fromkeys(axis for cell in (*failing, *passing) for axis in cell))
    shared = {
        axis: failing[0].get(axis)
        for axis in axes
        if all(cell.get(axis) == failing[0].get(axis) for cell in failing)
    }

    def by_value(size: int) -> list[str]:
        return [
            " and ".join(describe(axis, shared[axis]) for axis in chosen)
            for chosen in combinations(shared, size)
            if not any(all(cell.get(axis) == shared[axis] for axis in chosen) for cell in passing)
        ]

    conditions = by_value(1) or list(_by_range(axes, failing, passing)) or by_value(2)
    if not conditions:
        return None
    also = f" (equally: {'; '.join(conditions[1:4])})" if conditions[1:] else ""
    return f"in every cell with {conditions[0]}, and in no other{also}"


def _by_range(axes: list[str], failing: Sequence[Axes], passing: Sequence[Axes]) -> Iterator[str]:
    """Yield each version bound that parts the failing cells from the passing ones."""
    for axis in axes:
        try:
            bad = sorted(Version(cell.get(axis) or "") for cell in failing)
            good = sorted(Version(value) for cell in passing if (value := cell.get(axis)))
        except InvalidVersion:
            continue
        if not good:
            yield f"any {axis}"
        elif bad[0] > good[-1]:
            yield f"{axis} {bad[0]} or later"
        elif bad[-1] < good[0]:
            yield f"{axis} {bad[-1]} or earlier"
