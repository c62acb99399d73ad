"""Tests that need several hosts. The packages' own tests run across them too."""

from __future__ import annotations

import importlib.util
import os
import shutil
import socket
import subprocess
from typing import Callable, List, NamedTuple

import pytest

from hvd_ci.guest import package_code
from hvd_ci.guest.allreduce import reduction_options
from hvd_ci.guest.frameworks import FRAMEWORKS as CHECKS
from hvd_ci.guest.suites.world import FRAMEWORKS, HOROVOD, HOSTS, LAUNCHER, RANKS

# What a launcher, or its user, starts on another host by name alone.
PROGRAMS = ("python", "horovodrun", "mpirun", "orted", "prted", "hydra_pmi_proxy")
PER_HOST = RANKS // len(HOSTS)
# Far more than a socket's buffers hold, and than MPI sends without asking first.
LARGE = 2**20


class Place(NamedTuple):
    host: int
    # The last number of its address.
    address: int
    local_rank: int
    local_size: int


class World(NamedTuple):
    # By rank.
    places: list[Place]
    large_sum: list[float]


Sum = Callable[[List[float]], List[float]]


def own_place(local_rank: int, local_size: int) -> Place:
    name = socket.gethostname()
    address = int(socket.gethostbyname(name).rpartition(".")[2])
    return Place(HOSTS.index(name), address, local_rank, local_size)


def join_horovod() -> tuple[int, Place, Sum]:
    name = FRAMEWORKS[0]
    module, hvd = importlib.import_module(name), importlib.import_module(f"horovod.{name}")
    hvd.init()
    summed = reduction_options(hvd)
    place = own_place(hvd.local_rank(), hvd.local_size())
    return hvd.rank(), place, lambda values: CHECKS[name].allreduce(module, hvd, values, **summed)


def join_without_horovod() -> tuple[int, Place, Sum]:
    place = own_place(int(os.environ["LOCAL_RANK"]), int(os.environ["LOCAL_WORLD_SIZE"]))
    for name, code in package_code.having("world").items():
        if LAUNCHER in code.LAUNCHERS and importlib.util.find_spec(name):
            summed = code.summed
            return int(os.environ["RANK"]), place, lambda values: summed(values)[2]  # noqa: B023
    pytest.skip("the cell has no package with collectives")


@pytest.fixture(scope="module")
def world() -> World:
    """Gather every rank's place with one sum, in which each fills its own stretch."""
    rank, place, add_up = join_horovod() if HOROVOD else join_without_horovod()
    width = len(place)
    stretches = [float(value * (each == rank)) for each in range(RANKS) for value in place]
    total = add_up([*stretches, *(float(at % 251 + rank) for at in range(LARGE))])
    places = [Place(*map(int, total[at : at + width])) for at in range(0, RANKS * width, width)]
    return World(places, total[RANKS * width :])


def test_ranks_are_spread_evenly_over_hosts_with_addresses_of_their_own(world: World) -> None:
    assert [place.host for place in world.places] == [rank // PER_HOST for rank in range(RANKS)]
    assert len({place.address for place in world.places}) == len(HOSTS)


def test_each_rank_knows_its_place_on_its_host(world: World) -> None:
    reported = [(place.local_rank, place.local_size) for place in world.places]
    assert reported == [(rank % PER_HOST, PER_HOST) for rank in range(RANKS)]


def test_a_large_message_crosses_whole(world: World) -> None:
    ranks = sum(range(RANKS))
    wrong = [at for at in range(LARGE) if world.large_sum[at] != at % 251 * RANKS + ranks]
    assert not wrong[:10]


def test_an_ssh_login_finds_the_cells_programs() -> None:
    here = {name: shutil.which(name) for name in PROGRAMS}
    other = HOSTS[(HOSTS.index(socket.gethostname()) + 1) % len(HOSTS)]
    script = "; ".join(["uname -n", *(f"command -v {name} || echo" for name in PROGRAMS)])
    output = subprocess.check_output(["ssh", other, script], stdin=subprocess.DEVNULL, text=True)
    host, *paths = output.splitlines()
    assert host == other
    assert {name: path or None for name, path in zip(PROGRAMS, paths)} == here
