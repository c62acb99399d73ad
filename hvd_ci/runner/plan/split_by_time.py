"""`split: time`: divide a long file's tests into parts that take about equally long.

A lane is room for one running unit. The division follows from the durations, the tests' ids and
the number of lanes, and from nothing else, so shards that share those agree on it.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from statistics import median

from hvd_ci.results.records import Part
from hvd_ci.runner.plan.collected import CollectedUnit
from hvd_ci.runner.plan.timings import FileTime, Timings, key_of
from hvd_ci.runner.plan.units import Unit
from hvd_ci.support import digests

# Shards know nothing of each other's machines, so each is taken to run this many units at once.
LANES_A_SHARD = 2
_SHORTEST_PART_SECONDS = 1.0
# So that instant tests are spread too, and no part is empty.
_SHORTEST_TEST_SECONDS = 0.001


def divide(
    whole: Unit, units: Mapping[Unit, CollectedUnit], timings: Timings, lanes: int
) -> dict[Unit, CollectedUnit]:
    """Return the units, with each long file in parts. `lanes` units can run at once."""
    known = timings.files_of(whole)
    counts = _part_counts(known, lanes)
    divided: dict[Unit, CollectedUnit] = {}
    for unit, collected in units.items():
        count = min(counts.get(unit.file, 1), len(set(collected.tests)))
        # What collecting found would be reported by every part.
        if not collected.divisible or collected.cases or collected.earlier_errors or count < 2:
            divided[unit] = collected
            continue
        parts = _balance(collected.tests, known[unit.file], count)
        digest = digests.of_json([sorted(ids) for ids in parts])[:12]
        for index, ids in enumerate(parts, 1):
            tests = [test for test in collected.tests if test in ids]
            part = Part(index=index, count=count, division=digest)
            divided[replace(unit, part=part, tests=tuple(tests))] = replace(collected, tests=tests)
    return divided


def expected_units(whole: Unit, timings: Timings, lanes: int) -> dict[str, float]:
    """Return the seconds of each unit, by key, if the suite still has the same tests."""
    files = timings.files_of(whole).items() if whole.uncollected else ()
    units = {
        replace(whole, uncollected=False, file=f): CollectedUnit(list(it.tests)) for f, it in files
    }
    return {key_of(unit): timings.estimate(unit) for unit in divide(whole, units, timings, lanes)}


def most_parts(file: FileTime) -> int:
    """Return the most parts that a file is worth.

    More would wait for the longest test, or spend longer on starting than on testing.
    """
    longest = max(file.tests.values(), default=0) or math.inf
    worth_a_launch = file.seconds // max(file.launch, _SHORTEST_PART_SECONDS)
    return max(1, min(math.ceil(file.seconds / longest), int(worth_a_launch)))


def _part_counts(files: Mapping[str, FileTime], lanes: int) -> dict[str, int]:
    # Half of a lane's share, so that the pieces can be packed evenly.
    aim = sum(file.launch + file.seconds for file in files.values()) / lanes / 2
    return {
        name: min(lanes, most_parts(file), math.ceil(file.seconds / aim))
        for name, file in files.items()
        if file.seconds
    }


def _balance(tests: Collection[str], file: FileTime, count: int) -> list[set[str]]:
    """Give each test, longest first, to the shortest part. A new test counts as the median."""
    usual = median(file.tests.values())
    seconds = {test: max(file.tests.get(test, usual), _SHORTEST_TEST_SECONDS) for test in tests}
    parts: list[set[str]] = [set() for _ in range(count)]
    loads = [0.0] * count
    for test in sorted(seconds, key=lambda test: (-seconds[test], test)):
        lightest = loads.index(min(loads))
        parts[lightest].add(test)
        loads[lightest] += seconds[test]
    return parts
