import os
import socket
from contextlib import ExitStack

import pytest

from hvd_ci.guest import ranks
from hvd_ci.guest.probe.environment.world import judge_world
from hvd_ci.guest.probe.sandbox import Sandbox

MPIRUN = """\
#!/bin/bash
[ "$1" != --version ] || exit 0
while [ "$1" != -np ]; do shift; done
size=$2; shift 2
for ((rank = 0; rank < size; rank++)); do PMI_RANK=$rank PMI_SIZE=$size "$@" & done
wait
"""
# It stands for an MPI library, which knows its place only from an mpirun of its own kind.
MPI = """
import os
IN_PLACE = SUM = None

class COMM_WORLD:
    Get_rank = lambda: int(os.getenv("{0}_RANK", 0))
    Get_size = lambda: int(os.getenv("{0}_SIZE", 1))

    def Allreduce(_, values, operation):
        for at, value in enumerate({1}):
            values[at] = value
"""


@pytest.fixture
def judge(tmp_path, monkeypatch):
    def judge(launcher, mpi="", mpirun=MPIRUN):
        for name, text in {"bin/mpirun": mpirun, "site/mpi4py/MPI.py": mpi}.items():
            (tmp_path / name).parent.mkdir(parents=True)
            (tmp_path / name).write_text(text)
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
        (tmp_path / "box").mkdir()
        return judge_world(launcher, ["mpi4py", "timm"], Sandbox(tmp_path / "box", 60, True))

    return judge


def test_ranks_with_no_package_that_can_sum_still_meet(judge):
    assert judge("gloo").line("w") == "ok w: 2 ranks form one world, and summed with a socket"


@pytest.mark.parametrize("own", [True, False])
def test_the_mpi_that_is_loaded_must_be_that_of_mpirun(judge, tmp_path, tmp_path_factory, own):
    library = (tmp_path if own else tmp_path_factory.mktemp("system")) / "libmpi.so.12"
    library.write_bytes(b"mapped as a library is")
    loading = f"import mmap\nkept = mmap.mmap(os.open({str(library)!r}, os.O_RDWR), 0)"
    result = judge("mpi", MPI.format("PMI", [11, 22, -33]) + loading)
    assert (result.cause, str(library) in result.detail) == (
        (None, 0) if own else ("mpi-missing", 1)
    )


@pytest.mark.parametrize(
    ("mpi", "cause", "said"),
    [
        (MPI.format("PMI", [11, 22, -33]), None, "summed with a socket, mpi4py"),
        (MPI.format("OMPI_COMM_WORLD", []), "mpi-missing", "rank 0 of 1 and rank 0 of 1"),
        (MPI.format("PMI", []), "package-check", "and not [11.0, 22.0, -33.0]"),
        ("raise SystemExit('PMI_Init returned -1')", "mpi-missing", "this mpirun: PMI_Init"),
        ("raise OSError('no libmpi')", "package-check", "OSError: no libmpi"),
    ],
    ids=["one world", "a foreign mpirun", "no sum", "aborts", "broken"],
)
def test_a_package_must_see_one_world_and_sum_in_it(judge, mpi, cause, said):
    result = judge("mpi", mpi)

    assert result.cause == cause
    assert said in result.detail


def test_an_mpirun_that_starts_each_rank_alone_fails(judge):
    result = judge("mpi", mpirun=MPIRUN.replace("=$rank PMI_SIZE=$size", "=0 PMI_SIZE=1"))

    assert result.cause == "mpi-missing"
    assert "did not start this process as one of 2 ranks" in result.detail


def test_a_port_is_free_and_is_given_to_one_launch_at_a_time(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy, ExitStack() as held:
        with ExitStack() as before:
            free = ranks._reserve_port(before)
        monkeypatch.setattr(ranks, "_PORTS", [busy.getsockname()[1], free])

        assert ranks._reserve_port(held) == free
        socket.create_server(("127.0.0.1", free)).close()
        with pytest.raises(SystemExit, match="no port"):
            ranks._reserve_port(held)
