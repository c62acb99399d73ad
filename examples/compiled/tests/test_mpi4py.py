from mpi4py import MPI


def test_two_ranks_sum():
    assert MPI.COMM_WORLD.allreduce(10**MPI.COMM_WORLD.rank) == 11
