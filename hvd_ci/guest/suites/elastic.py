"""An elastic job that loses a host. A framework's file is both the test and the job's script."""

from __future__ import annotations

import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Any, Callable

import pytest

from ..hosts import MEETING_VARIABLE, Meeting
from ..processes import RUN_GUEST
from .world import HOSTS, RANKS

STEPS = 6
# The step in the middle of which the last host ends.
LOSS = 3
_SURVIVORS = RANKS - RANKS // len(HOSTS)


def train(hvd: Any, state: Any, descend: Callable[[float], float]) -> None:
    """Train until done. `descend` subtracts the ranks' average and returns the new weight."""

    def until_done(state: Any) -> None:
        while len(state.steps) < STEPS:
            # Before the loss, so that a state which is not rolled back shows.
            state.steps = [*state.steps, [hvd.size(), None]]
            if len(state.steps) > LOSS and socket.gethostname() == HOSTS[-1]:
                _end_this_host()
            state.steps[-1][1] = descend(hvd.rank() + 1.0)
            state.commit()

    hvd.elastic.run(until_done)(state)
    print(f"finished {json.dumps(state.steps)}", flush=True)


def _end_this_host() -> None:
    server = Meeting(Path(os.environ[MEETING_VARIABLE])).server_id(socket.gethostname())
    os.kill(int(server.read_text()), signal.SIGKILL)
    time.sleep(600)  # Its container takes this process with it.


def assert_goes_on(script: str) -> None:
    slots = ",".join(f"{host}:{RANKS // len(HOSTS)}" for host in HOSTS)
    launcher = ["horovodrun", "--gloo", "-np", str(RANKS), "--min-np", str(_SURVIVORS), "-H", slots]
    worker = [*RUN_GUEST, "harness.plugins.builtin_suites", script]
    job = subprocess.Popen(
        [*launcher, *worker], stdout=subprocess.PIPE, text=True, errors="replace"
    )
    finished = []
    for line in job.stdout or ():
        print(line, end="")
        finished += [json.loads(steps) for steps in re.findall(r"finished (\[.*\])", line)]

    assert job.wait() == 0
    sizes = [RANKS] * LOSS + [_SURVIVORS] * (STEPS - LOSS)
    weights = [-sum((size + 1) / 2 for size in sizes[: at + 1]) for at in range(STEPS)]
    assert finished == [[[n, pytest.approx(w)] for n, w in zip(sizes, weights)]] * _SURVIVORS
    gone = subprocess.run(["ssh", "-o", "ConnectTimeout=1", HOSTS[-1], "true"], check=False)
    assert gone.returncode == 255, f"{HOSTS[-1]} still answers"
