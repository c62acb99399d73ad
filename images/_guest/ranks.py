from __future__ import annotations
import contextlib
import os
import queue
import random
import shlex
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, Any, NoReturn
from .processes import RUN_GUEST
MEETING = ("MASTER_ADDR", "MASTER_PORT")
_PORTS = range(20000, 29000)
_FROM_MPIRUN = (("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"), ("PMI_RANK", "PMI_SIZE"))
_GRACE_SECONDS = 3
class Slots:
    def __init__(self, text: str) -> None:
        self.text = text if ":" in text else f"localhost:{text}"
        self.hosts = [each.partition(":")[0] for each in self.text.split(",")]
        self.per_host = int(text.rpartition(":")[2])
        self.ranks = self.per_host * len(self.hosts)
def main(arguments: list[str]) -> int:
    kind, slots, command = arguments[0], Slots(arguments[1]), arguments[2:]
    if kind == "rank":
        _become_rank(slots, command)
    with contextlib.ExitStack() as held:
        os.environ.setdefault("MASTER_ADDR", slots.hosts[0] if slots.hosts[1:] else "127.0.0.1")
        if "MASTER_PORT" not in os.environ:
            os.environ["MASTER_PORT"] = str(_reserve_port(held))
        try:
            if kind == "mpi":
                return _wait_for([subprocess.Popen([*_mpirun(slots), *command])])
            return _run_children(slots, command)
        except OSError as error:
            print(f"error: cannot start the ranks: {error}", file=sys.stderr)
            return 127
def _variables(rank: int, slots: Slots) -> dict[str, str]:
    return {
        **dict.fromkeys(("RANK", "ROLE_RANK"), str(rank)),
        **dict.fromkeys(("WORLD_SIZE", "ROLE_WORLD_SIZE"), str(slots.ranks)),
        "LOCAL_RANK": str(rank % slots.per_host),
        "LOCAL_WORLD_SIZE": str(slots.per_host),
        "GROUP_RANK": str(rank // slots.per_host),
        "GROUP_WORLD_SIZE": str(len(slots.hosts)),
        "ROLE_NAME": "default",
        "TORCHELASTIC_RESTART_COUNT": "0",
        "TORCHELASTIC_MAX_RESTARTS": "0",
        "TORCHELASTIC_RUN_ID": "none",
    }
def _reserve_port(held: contextlib.ExitStack) -> int:
    for port in random.sample(_PORTS, len(_PORTS)):
        with contextlib.suppress(OSError), contextlib.ExitStack() as attempt:
            attempt.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0hvd-ci-port-{port}")
            with socket.socket() as trial:
                trial.bind(("", port))
            held.push(attempt.pop_all())
            return port
    sys.exit(f"error: no port from {_PORTS[0]} to {_PORTS[-1]} is free")
def _mpirun(slots: Slots) -> list[str]:
    version = subprocess.run(["mpirun", "--version"], capture_output=True, check=False).stdout
    if b"Open MPI" in version or b"OpenRTE" in version:
        os.environ.setdefault("OMPI_MCA_btl", "^openib")
        options = ["--allow-run-as-root", "--tag-output", "--bind-to", "none"]
        options += ["-H", slots.text, *(word for name in MEETING for word in ("-x", name))]
    else:
        os.environ.setdefault("I_MPI_PIN", "0")
        options = ["-l", "-hosts", ",".join(slots.hosts), "-ppn", str(slots.per_host)]
    again = [*RUN_GUEST, "ranks", "rank", slots.text]
    return ["mpirun", *options, "-np", str(slots.ranks), *again]
def _become_rank(slots: Slots, command: list[str]) -> NoReturn:
    for rank, size in _FROM_MPIRUN:
        if rank in os.environ and os.environ.get(size) == str(slots.ranks):
            os.environ.update(_variables(int(os.environ[rank]), slots))
            os.execvp(command[0], command)
    sys.exit(f"error: mpirun did not start this process as one of {slots.ranks} ranks")
def _on_its_host(rank: int, slots: Slots, command: list[str]) -> list[str]:
    if rank < slots.per_host:
        return command
    told = {**{name: os.environ[name] for name in MEETING}, **_variables(rank, slots)}
    words = ["env", *(f"{name}={value}" for name, value in told.items()), *command]
    there = f"cd {shlex.quote(str(Path.cwd()))} && exec {' '.join(map(shlex.quote, words))}"
    return ["ssh", slots.hosts[rank // slots.per_host], there]
def _run_children(slots: Slots, command: list[str]) -> int:
    children = [
        subprocess.Popen(
            _on_its_host(rank, slots, command), env={**os.environ, **_variables(rank, slots)},
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )
        for rank in range(slots.ranks)
    ]
    relays = [
        threading.Thread(target=_relay, args=(rank, child.stdout), daemon=True)
        for rank, child in enumerate(children)
    ]
    for relay in relays:
        relay.start()
    code = _wait_for(children)
    for relay in relays:
        relay.join(1)
    return code
def _relay(rank: int, output: IO[bytes]) -> None:
    for line in output:
        os.write(1, b"[%d] %s\n" % (rank, line.rstrip(b"\n")))
def _wait_for(children: list[subprocess.Popen[bytes]]) -> int:
    def send(number: int, frame: Any = None) -> None:
        for child in children:
            child.send_signal(number)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, send)
    ended: queue.Queue[int] = queue.Queue()
    for child in children:
        threading.Thread(target=lambda it: ended.put(it.wait()), args=(child,), daemon=True).start()
    failure = 0
    for _ in children:
        try:
            code = ended.get(timeout=_GRACE_SECONDS if failure else None)
        except queue.Empty:
            send(signal.SIGKILL)
            break
        if code and not failure:
            failure = code if code > 0 else 128 - code
            send(signal.SIGTERM)
    return failure
