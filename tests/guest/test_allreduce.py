from types import SimpleNamespace

import pytest

from hvd_ci.guest.allreduce import reduction_options


def test_a_release_with_constants_gets_op():
    assert reduction_options(SimpleNamespace(Sum=1, Min=3)) == {"op": 1}
    assert reduction_options(SimpleNamespace(Sum=1, Min=3), "Min") == {"op": 3}


def test_an_older_release_gets_average_and_no_stand_in_for_another_reduction():
    assert reduction_options(SimpleNamespace()) == {"average": False}
    assert reduction_options(SimpleNamespace(), "Average") == {"average": True}
    with pytest.raises(AttributeError):
        reduction_options(SimpleNamespace(), "Adasum")
