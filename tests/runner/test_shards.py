import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hvd_ci.matrix.expand.catalog import builtin_catalog
from hvd_ci.matrix.model import Cell, Suite
from hvd_ci.runner.plan.options import RunOptions
from hvd_ci.runner.plan.selection import select_units
from hvd_ci.runner.plan.shards import Shard
from hvd_ci.runner.plan.timings import Timings, key_of, read_timings, remember
from hvd_ci.runner.plan.units import Unit
from hvd_ci.support.errors import BadInput


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(1, 500), max_size=25), st.integers(1, 8), st.booleans())
def test_shards_are_even_and_add_up_to_the_whole(seconds, count, timed):
    units = [
        Unit(
            Cell(f"cell{n % 3}", "3.8", builtin_catalog()), Suite("it"), None, 1, 0, f"test_{n}.py"
        )
        for n in range(len(seconds))
    ]
    timings = Timings(dict(zip(map(key_of, units), seconds, strict=True)) if timed else {})
    shards = [Shard(index + 1, count) for index in range(count)]
    parts = [list(filter(shard.share(units, timings).has_part_in, units)) for shard in shards]

    assert sorted(key_of(unit) for part in parts for unit in part) == sorted(map(key_of, units))
    assert all(shard.share(units, timings) == shard.share(units[::-1], timings) for shard in shards)
    loads = [sum(map(timings.estimate, part)) for part in parts]
    assert max(loads) - min(loads) <= max(map(timings.estimate, units), default=0)


def test_local_timings_order_units_but_never_move_them_between_shards(project):
    matrix = project.matrix(*({"name": name, "run": "true"} for name in "abcd"))
    options = RunOptions(shard=Shard(1, 2))
    before = select_units(matrix, matrix.cells, options)
    elsewhere = [unit for unit in before.in_all_shards if unit not in before.units]
    remember(matrix.root, [(before.units[0], 500), *((unit, 1) for unit in elsewhere)])
    after = select_units(matrix, matrix.cells, options)

    assert after.units == before.units
    assert after.timings.estimate(before.units[0]) == 500


def test_timings_are_read_from_results_and_outlive_a_version_bump(project):
    suites = ({"name": "slow", "run": "sleep 0.4"}, {"name": "quick", "run": "true"})
    timings = read_timings(project.test(project.matrix(*suites)).folder)
    bumped = project.matrix(*suites, torch="2.0.1")
    slow, quick = select_units(bumped, bumped.cells, RunOptions()).units

    assert timings.estimate(slow) >= 0.4
    assert timings.estimate(slow) != timings.estimate(quick)


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "a/b", "1/0", ""])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(BadInput, match="is not I/N"):
        Shard.parse(text)
