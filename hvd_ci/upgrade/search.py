"""The two searches of `bisect`, over any judge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Generic, Literal, TypeVar

from hvd_ci.support.errors import Failed

T = TypeVar("T")


@dataclass(frozen=True)
class Trial:
    # "skipped" could not be installed, or built for a suite, and so says nothing.
    verdict: Literal["good", "bad", "skipped"]
    detail: str = ""
    compiled: tuple[str, ...] = ()


@dataclass(frozen=True)
class Boundary(Generic[T]):
    good: T
    bad: T
    steps: list[tuple[T, Trial]]
    # What lies between the two and could not be tried.
    skipped: list[T]


def _check_ends(
    good: T, bad: T, judge: Callable[[T], Trial], name: Callable[[T], str]
) -> list[tuple[T, Trial]]:
    steps = []
    for end, claimed in ((good, "good"), (bad, "bad")):
        trial = judge(end)
        if trial.verdict != claimed:
            does = {"good": "passes", "bad": "fails", "skipped": "cannot be tried"}[trial.verdict]
            raise Failed(
                f"{name(end)} was given as {claimed}, but it {does}. {trial.detail}".strip(),
                "Choose another end; if a test tells the two apart, name it with --suite.",
            )
        steps.append((end, trial))
    return steps


def find_edge(releases: Sequence[T], judge: Callable[[T], Trial]) -> Boundary[T]:
    """Bisect `releases`, which run from the good end to the bad one, whichever is newer."""
    steps = _check_ends(releases[0], releases[-1], judge, str)
    good, bad = 0, len(releases) - 1
    skipped: set[int] = set()
    while untried := [index for index in range(good + 1, bad) if index not in skipped]:
        middle = untried[len(untried) // 2]
        trial = judge(releases[middle])
        steps.append((releases[middle], trial))
        if trial.verdict == "good":
            good = middle
        elif trial.verdict == "bad":
            bad = middle
        else:
            skipped.add(middle)
    return Boundary(releases[good], releases[bad], steps, list(releases[good + 1 : bad]))


def smallest_failing(
    changes: Sequence[str], judge: Callable[[tuple[str, ...]], Trial]
) -> Boundary[tuple[str, ...]]:
    """Find the smallest failing set of changes. An upgrade has few, so sets are tried by size."""
    everything = tuple(changes)
    steps = _check_ends((), everything, judge, lambda end: f"the {'bad' if end else 'good'} cell")
    subsets = (subset for size in range(1, len(changes)) for subset in combinations(changes, size))
    failing = everything
    for subset in subsets:
        trial = judge(subset)
        steps.append((subset, trial))
        if trial.verdict == "bad":
            failing = subset
            break
    skipped = [subset for subset, trial in steps if trial.verdict == "skipped"]
    smaller = [subset for subset in skipped if len(subset) < len(failing)]
    return Boundary((), failing, steps, smaller)
