import tempfile
import time

from hvd_ci.guest.harness import doorbell
from hvd_ci.guest.harness.protocol.job import Exchange


def test_a_ring_wakes_the_other_rank_once(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    first, second = (doorbell.Doorbell(Exchange(tmp_path), 3, rank, "worker") for rank in (0, 1))

    def waited(longest):
        monkeypatch.setattr(doorbell, "_LOOK_SECONDS", longest)
        started = time.monotonic()
        second.wait()
        return time.monotonic() - started

    first.ring_others()
    assert waited(20) < 10
    assert waited(0.1) >= 0.09
