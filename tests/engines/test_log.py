from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from hvd_ci.engines.log import Cancellation, Cancelled


def hold(cancellation):
    with cancellation.key_lock("key"):
        return "held"


def test_a_cancelled_waiter_leaves_the_lock_to_the_next(bare_project):
    cancelled = Cancellation()
    with ThreadPoolExecutor() as pool:
        with Cancellation().key_lock("key"):
            first, second = pool.submit(hold, cancelled), pool.submit(hold, Cancellation())
            assert not wait([first, second], 0.2).done
            cancelled.cancel()
            with pytest.raises(Cancelled):
                first.result(20)
        assert second.result(20) == "held"
        assert pool.submit(hold, Cancellation()).result(20) == "held"
