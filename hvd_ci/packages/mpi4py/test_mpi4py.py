from __future__ import annotations

import importlib
import os
from array import array

import pytest
from mpi4py import MPI

from hvd_ci.guest.suites.collectives import REDUCTIONS, flat, rows_of
from hvd_ci.guest.suites.world import FRAMEWORKS, HOROVOD, RANKS

WORLD = MPI.COMM_WORLD
RANK = WORLD.Get_rank()
OPERATIONS = {"Sum": MPI.SUM, "Min": MPI.MIN, "Max": MPI.MAX, "Product": MPI.PROD}
TYPE_CODES = {"int32": "i", "int64": "l", "float32": "f", "float64": "d"}


def test_every_rank_joined() -> None:
    assert (RANK, WORLD.Get_size()) == (int(os.environ["HVD_CI_RANK"]), RANKS)
    assert WORLD.allgather(RANK) == list(range(RANKS))


@pytest.mark.parametrize("dtype", TYPE_CODES)
@pytest.mark.parametrize("reduction", OPERATIONS)
def test_allreduce(reduction: str, dtype: str) -> None:
    values = array(TYPE_CODES[dtype], map(int, flat(rows_of(RANK))))
    WORLD.Allreduce(MPI.IN_PLACE, values, OPERATIONS[reduction])
    by_element = zip(*(flat(rows_of(rank)) for rank in range(RANKS)))
    assert list(values) == pytest.approx([REDUCTIONS[reduction](each) for each in by_element])


def test_allgather_of_unequal_lengths() -> None:
    lengths = [rank + 1 for rank in range(RANKS)]
    everyones = array("i", [-1] * sum(lengths))
    WORLD.Allgatherv(array("i", [RANK] * lengths[RANK]), [everyones, lengths])
    assert list(everyones) == [rank for rank in range(RANKS) for _ in range(lengths[rank])]


def test_broadcast_from_each_rank() -> None:
    sent = [WORLD.bcast({"from": RANK}, root) for root in range(RANKS)]
    assert sent == [{"from": root} for root in range(RANKS)]


def test_alltoall() -> None:
    result = WORLD.alltoall([(RANK, to) for to in range(RANKS)])
    assert result == [(sender, RANK) for sender in range(RANKS)]


def test_a_large_message_goes_round_a_ring() -> None:
    # An MPI copies a large message in another way, which containers often forbid.
    size, before = 2**22, (RANK - 1) % RANKS
    received = bytearray(size)
    WORLD.Sendrecv(bytes([RANK % 255 + 1]) * size, (RANK + 1) % RANKS, 0, received, before)
    assert received.count(before % 255 + 1) == size


if HOROVOD and any(FRAMEWORKS):

    def test_horovod_shares_its_world() -> None:
        hvd = importlib.import_module(f"horovod.{FRAMEWORKS[-1]}")
        hvd.init()
        assert (hvd.rank(), hvd.size(), hvd.mpi_enabled()) == (RANK, RANKS, True)
        assert WORLD.allreduce(hvd.rank() + 1) == sum(range(RANKS + 1))
