import os

import pytest

import mine


def test_feature():
    if os.path.exists("gone"):
        pytest.skip("gone")
    assert mine.one() == 1
