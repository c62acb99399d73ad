import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hvd_ci.support.errors import Failed
from hvd_ci.upgrade.search import Trial, find_edge, smallest_failing


@settings(derandomize=True, max_examples=200)
@given(st.data())
def test_the_edge_is_found_past_any_releases_that_cannot_be_tried(data):
    count = data.draw(st.integers(2, 40))
    first_bad = data.draw(st.integers(1, count - 1))
    broken = data.draw(st.sets(st.integers(1, count))) - {count - 1}

    def judge(release):
        return Trial("skipped" if release in broken else "bad" if release >= first_bad else "good")

    found = find_edge(range(count), judge)
    tried = [release for release, _ in found.steps]
    assert found.good == max(set(range(first_bad)) - broken)
    assert found.bad == min(set(range(first_bad, count)) - broken)
    assert found.skipped == list(range(found.good + 1, found.bad))
    assert tried[:2] == [0, count - 1]
    assert len(tried) == len(set(tried)) <= 2 + math.ceil(math.log2(count)) + len(broken) * 2


@pytest.mark.parametrize(
    ("verdict", "message"),
    [("bad", "1 was given as good, but it fails"), ("good", "3 was given as bad, but it passes")],
)
def test_ends_that_are_not_as_claimed_stop_the_search(verdict, message):
    with pytest.raises(Failed, match=message):
        find_edge([1, 2, 3], lambda _: Trial(verdict))


def test_the_smallest_failing_set_may_need_two_changes():
    def judge(changes):
        if ("keras" in changes) != ("tensorflow" in changes):
            return Trial("skipped")
        return Trial("bad" if {"torch", "python"} <= set(changes) else "good")

    assert smallest_failing(["tensorflow", "keras", "torch", "python"], judge).bad == (
        "torch",
        "python",
    )
