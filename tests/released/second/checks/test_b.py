import os

import pytest


def test_flaky():
    assert os.path.exists("tried") or os.mkdir("tried")


def test_skipped():
    pytest.skip("never")
