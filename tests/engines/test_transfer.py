from unittest.mock import Mock

import pytest

from hvd_ci.engines.docker.transfer import push
from hvd_ci.support.errors import Unavailable

PUSHED = [{"status": "key: digest: sha256:ab size: 1"}]


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr("time.sleep", waited.append)
    return waited


def pushed(*streams):
    client = Mock(**{"api.push.side_effect": streams})
    return push(client, Mock(repository="example.com/cells"), Mock())


def test_an_interrupted_push_is_repeated(waits):
    assert pushed([{"error": "EOF"}], PUSHED, PUSHED) == "example.com/cells@sha256:ab"
    assert waits == [1]


@pytest.mark.parametrize(
    ("error", "remedy", "expected"),
    [("EOF", "Check the registry", [1, 2]), ("Denied: no", "docker login", [])],
)
def test_only_a_fault_that_may_pass_is_waited_for(waits, error, remedy, expected):
    with pytest.raises(Unavailable, match=remedy):
        pushed(*[[{"error": error}]] * 3)
    assert waits == expected
