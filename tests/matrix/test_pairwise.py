import pytest

from hvd_ci.matrix.expand import pairwise


def test_a_cover_is_small():
    assert len(pairwise.cover([2, 2, 2])) == 4
    assert len(pairwise.cover([3] * 13)) <= 21


def test_a_pair_that_needs_backtracking_is_kept():
    # With 0 and 0 in the first two columns, only 1 and 1 may follow.
    zero, both = frozenset([0]), frozenset([0, 1])
    forbidden = [{0: zero, 1: zero, 2: zero, 3: both}, {0: zero, 1: zero, 3: zero}]

    assert (0, 0, 1, 1) in pairwise.cover([2, 2, 2, 2], forbidden)


def test_the_search_is_bounded(monkeypatch):
    with pytest.raises(pairwise.CoverTooLarge, match="pairs"):
        pairwise.cover([300, 300])
    monkeypatch.setattr(pairwise, "MAX_STEPS", 5)
    with pytest.raises(pairwise.CoverTooLarge, match="tangled"):
        pairwise.cover([3, 3, 3])
