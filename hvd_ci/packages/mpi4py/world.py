"""Sum over ranks with mpi4py, in a cell without Horovod."""

from __future__ import annotations

from array import array

LAUNCHERS = ("mpi",)


def summed(values: list[float]) -> tuple[int, int, list[float]]:
    """Return this rank's number, the number of ranks, and the sum of all their values."""
    from mpi4py import MPI

    world, total = MPI.COMM_WORLD, array("d", values)
    world.Allreduce(MPI.IN_PLACE, total, MPI.SUM)
    return world.Get_rank(), world.Get_size(), total.tolist()
