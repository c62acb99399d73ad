"""Start a unit's ranks once, and watch them until they end or have to be ended."""

import fcntl
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hvd_ci.engines.protocol import CommandRunner, Launch, Process
from hvd_ci.guest.harness.protocol.job import Exchange, Job
from hvd_ci.guest.harness.protocol.journal import describe_exit
from hvd_ci.guest.harness.protocol.masking import Mask
from hvd_ci.runner.launch.hosts import spread_over
from hvd_ci.runner.launch.oom import noting_kills
from hvd_ci.runner.launch.ranks import Rank
from hvd_ci.runner.launch.secret_env import start_masked

# The end of a launch is seen at once. Its journals are written in another container, which
# sends no event, so they are read this often, and a cancellation is noticed then too.
POLL_SECONDS = 0.1
# How long the other ranks may go on after one has died, or has failed the test that they are in.
AFTER_DEATH_SECONDS = 3.0
AFTER_FAILURE_SECONDS = 10.0
# How long ranks get to write their stacks, and the launcher to follow them.
_STOP_SECONDS = 15.0
_TAIL_BYTES = 20_000


@dataclass(frozen=True)
class Stop:
    kind: Literal["timeout", "peer", "cancelled"]
    reason: str


@dataclass(frozen=True)
class Ending:
    """All that is known of a launch once it is over."""

    ranks: Sequence[Rank]
    # The launcher's exit code; None if it had to be killed.
    code: int | None
    stop: Stop | None
    setup_done: bool
    # For each rank, its stack and the output that no report holds.
    last_words: Sequence[str]
    log_tail: str
    # It ended while the project was being installed.
    installing: bool = False


@dataclass(frozen=True)
class Place:
    """Where a unit runs."""

    engine: CommandRunner
    image: str
    log: Path
    cancelled: threading.Event


def run_launch(
    place: Place, launch: Launch, exchange: Exchange, job: Job, limit: float, mask: Mask
) -> Ending:
    exchange.write_job(job)
    ranks = [Rank(exchange, number, job.command is None, mask) for number in range(job.ranks)]
    log_start = place.log.stat().st_size
    with exchange.runner_lock.open("wb") as lock, noting_kills(place.log):
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = start_masked(
            spread_over(job.hosts, place.engine), place.image, launch, place.log, mask
        )
        try:
            stop = _watch(process, ranks, limit, place.cancelled)
            if stop and any(rank.began for rank in ranks):
                exchange.stop.touch()
                wait_for(process, _STOP_SECONDS, place.cancelled)
            code = process.wait(0)
        finally:
            process.close()
    for rank in ranks:
        rank.refresh()
    last_words = [
        "\n".join(filter(None, map(tail, [*exchange.outputs(number), exchange.stack(number)])))
        for number in range(job.ranks)
    ]
    last_words = list(map(mask, last_words))
    setup_done, installing = exchange.set_ups() == job.hosts, any(exchange.installing.glob("*"))
    return Ending(ranks, code, stop, setup_done, last_words, tail(place.log, log_start), installing)


def wait_for(process: Process, seconds: float, cancelled: threading.Event) -> int | None:
    deadline = time.monotonic() + seconds
    while not cancelled.is_set() and time.monotonic() < deadline:
        if (code := process.wait(POLL_SECONDS)) is not None:
            return code
    return None


def tail(path: Path, start: int = 0) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(start, path.stat().st_size - _TAIL_BYTES))
            return file.read().decode(errors="replace").strip()
    except FileNotFoundError:
        return ""


def _watch(
    process: Process, ranks: Sequence[Rank], limit: float, cancelled: threading.Event
) -> Stop | None:
    started = time.monotonic()
    first_seen: dict[str, float] = {}
    collecting = None
    while process.wait(POLL_SECONDS) is None:
        now = time.monotonic()
        # A listing has the limit for each file, as the files' own launches do.
        if ranks[0].collecting != collecting:
            collecting, started = ranks[0].collecting, now
        if cancelled.is_set():
            return Stop("cancelled", "the run was interrupted")
        if now - started > limit:
            return Stop("timeout", f"timed out after {limit:g} s")
        for rank in ranks:
            rank.refresh()
        if trouble := _trouble(ranks):
            reason, patience = trouble
            if now - first_seen.setdefault(reason, now) > patience:
                return Stop("peer", reason)
    return None


def _trouble(ranks: Sequence[Rank]) -> tuple[str, float] | None:
    """Why some rank is likely to wait for ever, and how long to give it."""
    for rank in ranks:
        if rank.died and rank.exit_code is not None:
            what = describe_exit(rank.exit_code)
            return f"was stopped because rank {rank.number} {what}", AFTER_DEATH_SECONDS
    for rank in ranks:
        for peer in ranks:
            if task := _left_behind_in(peer, rank):
                reason = f"was left waiting after rank {rank.number} failed {task}"
                return reason, AFTER_FAILURE_SECONDS
    return None


def _left_behind_in(peer: Rank, rank: Rank) -> str | None:
    collecting = peer.collected is None and peer.listed is None and peer.pytest_code is None
    if collecting and not peer.failed_to_collect:
        return "to collect its tests" if rank.failed_to_collect or rank.pytest_code else None
    test = peer.running_test
    if test is None or test not in rank.tests or peer.tests[test].has_failed:
        return None
    abandoned = rank.running_test == test and rank.pytest_code is not None
    return test if abandoned or rank.tests[test].has_failed else None
