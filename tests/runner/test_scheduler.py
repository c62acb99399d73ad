import threading
import time
from types import SimpleNamespace

import pytest

from hvd_ci.matrix.expand.catalog import builtin_catalog
from hvd_ci.matrix.model import Cell, Suite
from hvd_ci.runner.execute.scheduler import Machine, Scheduler
from hvd_ci.runner.gpu.devices import find_gpus, try_lease
from hvd_ci.runner.plan.timings import Timings, key_of
from hvd_ci.runner.plan.units import Unit
from hvd_ci.support.capacity import Cores

VIEWS = SimpleNamespace(needs_turn=lambda unit: False, end=lambda *_: None)


def unit(name, ranks=1, gpus=0, memory=1):
    return Unit(
        Cell("cell", "3.8", builtin_catalog()), Suite(name, memory_bytes=memory), None, ranks, gpus
    )


def schedule(machine, units, work, seconds=()):
    timings = Timings(dict(zip(map(key_of, units), seconds, strict=False)))
    scheduler = Scheduler(machine, timings, work, threading.Event(), VIEWS)
    scheduler.add(units)
    scheduler.finish()


def test_the_longest_goes_first():
    order = []
    units = [unit(name) for name in "abc"]
    schedule(Machine(Cores(1), 9, ()), units, lambda u, _: order.append(u.suite.name), (2, 1, 3))

    assert order == ["c", "a", "b"]


@pytest.mark.parametrize(
    ("needs", "at_once"),
    [({"ranks": 3}, 2), ({"memory": 3}, 3), ({"gpus": 2}, 2), ({"memory": 99, "ranks": 99}, 1)],
)
def test_the_machine_is_filled_and_not_overfilled(gpus, needs, at_once):
    gpus(5)
    together, running, seen = threading.Barrier(at_once, timeout=20), [], []

    def work(_, ids):
        running.append(ids)
        together.wait()
        time.sleep(0.03)
        seen.append(list(running))
        running.remove(ids)

    schedule(Machine(Cores(6), 10, find_gpus()), [unit(name, **needs) for name in "abcdef"], work)

    assert max(map(len, seen)) == at_once
    for leases in seen:
        held = [gpu for ids in leases for gpu in ids]
        assert len(held) == len(set(held))


def test_cpu_units_go_ahead_while_someone_else_holds_the_gpu(gpus):
    gpus(1)
    order, cpu_done = [], threading.Event()

    def work(unit, ids):
        order.append((unit.suite.name, ids))
        cpu_done.set()

    scheduler = Scheduler(
        Machine(Cores(1), 9, find_gpus()), Timings({}), work, threading.Event(), VIEWS
    )
    with try_lease(find_gpus(), 1):
        scheduler.add([unit("gpu", gpus=1), unit("cpu")])
        assert cpu_done.wait(20)
    scheduler.finish()

    assert order == [("cpu", ()), ("gpu", ("GPU-0abc",))]
