import os

import pytest


def test_plain():
    assert os.getpid()


@pytest.mark.parametrize("size", [1, 2])
def test_feature(size):
    if size == 2 and os.path.exists("gone"):
        pytest.skip("the feature is gone")
