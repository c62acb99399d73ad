"""The program that a step runs on each of its nodes: `launch`, or `survey REQUEST`.

A launch gets messages on its input, and ends with that input. So it cannot outlive the runner.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from hvd_ci.engines.host.overlay import Overlay, OverlayRefused
from hvd_ci.engines.protocol import Mount
from hvd_ci.guest.harness.protocol.job import Exchange
from hvd_ci.guest.hosts import Meeting
from hvd_ci.runner.executors.slurm import wire
from hvd_ci.runner.executors.slurm.mirror import MEETING, Message, Mirror, is_stream
from hvd_ci.support import processes
from hvd_ci.support.files import remove_tree

BEAT_SECONDS = 5
_TASK = int(os.environ.get("SLURM_PROCID", "0"))
# Between two looks at the exchange, just after something has happened and long after.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.1
_PR_SET_CHILD_SUBREAPER = 36
_OF_GPUS = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
# Slurm sends these before it kills or suspends a step. A suspension would use up tests' time-outs.
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGTSTP)


class _Terminated(BaseException):
    """Slurm is stopping the step, and what happens to its tests from now on is no result."""


def _send(messages: Iterable[Any]) -> None:
    sys.stdout.buffer.write(b"".join(wire.encoded(_TASK, each) for each in messages))
    sys.stdout.buffer.flush()


def fingerprint(file: Path) -> str:
    """Tell a file from another that has the same path on another disk."""
    with suppress(OSError), file.open("rb") as opened:
        status = os.fstat(opened.fileno())
        return f"{status.st_size} {int(status.st_mtime)}"
    return ""


def _allows(overlay: Overlay) -> bool:
    with suppress(OSError):
        return overlay.refusal() is None
    return False


def _survey(request: dict[str, Any]) -> Message:
    from hvd_ci.runner.gpu.devices import describe_gpus, find_gpus
    from hvd_ci.support.capacity import available_memory

    processes.remove_orphaned_scratch(processes.SHORT_TEMPORARY)
    gpus = find_gpus() if os.environ.get("SLURM_GPUS_ON_NODE") else ()
    with processes.scratch(processes.SHORT_TEMPORARY) as layer:
        overlays = _allows(Overlay(Path(request["shared"]), layer))
    return {
        "name": os.environ["SLURMD_NODENAME"],
        "hostname": socket.gethostname(),
        "cores": int(os.environ["SLURM_CPUS_ON_NODE"]),
        "memory_bytes": available_memory(),
        "gpus": int(os.environ.get("SLURM_GPUS_ON_NODE", "0")),
        "capabilities": [gpu.capability for gpu in gpus],
        "models": describe_gpus(gpus) if gpus else [],
        "mounts": _allows(Overlay(None, None)),
        "overlays": overlays,
        "fingerprints": [fingerprint(Path(each)) for each in request["files"]],
    }


class _Launch:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._mirror = Mirror(folder / "exchange")
        self._command: Message = {}
        self._woken, self._ready, self._stopped = (threading.Event() for _ in range(3))

    def run(self) -> None:
        for name in ("home", "tmp", "layer", f"exchange/{MEETING}"):
            (self._folder / name).mkdir(parents=True)
        # A set-up waits for this lock. One on the shared disk may not reach across nodes.
        gate = os.open(self._mirror.root, os.O_RDONLY)
        fcntl.flock(gate, fcntl.LOCK_EX)
        threading.Thread(target=self._listen, args=(gate,), daemon=True).start()
        self._ready.wait()
        if not self._command:
            return
        try:
            child = self._start()
        except (OverlayRefused, OSError) as error:
            _send([{"refused": f"{socket.gethostname()} cannot start a launch: {error}"}])
            return
        _send([{"started": os.environ.get("CUDA_VISIBLE_DEVICES", "")}])
        with closing(child):
            code = self._follow(child)
        _kill_descendants()
        Meeting(self._mirror.root / MEETING).gone(socket.gethostname()).touch()
        _send([*self._mirror.changes(_is_read_afterwards), {"ended": code}])

    def _listen(self, gate: int) -> None:
        # Not sys.stdin, whose lock a daemon thread must not hold when Python ends.
        with os.fdopen(os.dup(0), "rb") as lines:
            for message in (json.loads(line) for line in lines if line.endswith(b"\n")):
                if "file" in message and message.get("from") != _TASK:
                    with suppress(FileNotFoundError):  # Its job has just ended.
                        self._mirror.apply(message)
                elif "commands" in message:
                    self._command = message["commands"][_TASK % len(message["commands"])]
                    self._ready.set()
                elif message.get("may set up") == _TASK:
                    fcntl.flock(gate, fcntl.LOCK_UN)
                self._woken.set()
        for event in (self._stopped, self._ready, self._woken):
            event.set()

    def _start(self) -> processes.Child:
        command = self._command
        given = {name: os.environ[name] for name in _OF_GPUS if name in os.environ}
        gpus = given if command["gpus"] else {"CUDA_VISIBLE_DEVICES": ""}
        env = {command["prefix"] + name: it for name, it in (gpus | command["env"]).items()}
        env |= command["outside"]
        argv, workdir = command["argv"], Path(command["workdir"])
        mounts = [Mount(Path(a), Path(b), writable) for a, b, writable in command["mounts"]]
        with Exchange(self._mirror.root).log.open("ab") as log:
            if not (command["image"] or mounts):
                return processes.Child(argv, env, workdir, log)
            image = Path(command["image"]) if command["image"] else None
            overlay = Overlay(image, self._folder / "layer", mounts)
            return overlay.start(argv, env, workdir, log.fileno())

    def _follow(self, child: processes.Child) -> int:
        active = beaten = time.monotonic()
        while (code := child.wait(0)) is None:
            if self._stopped.is_set():
                return 128 + signal.SIGKILL
            _reap_orphans(but=child.popen.pid)
            now = time.monotonic()
            if (messages := self._news()) or now - beaten > BEAT_SECONDS:
                _send(messages or [{}])
                active, beaten = now if messages else active, now
            if self._woken.wait(min(_SHORTEST_PAUSE + (now - active) / 50, _LONGEST_PAUSE)):
                self._woken.clear()
                active = time.monotonic()
        return code

    def _news(self) -> list[Message]:
        """Return what the streams have gained, and all of each fork's job that has ended."""
        root, messages = self._mirror.root, self._mirror.changes(is_stream)
        for job in [it for it in os.listdir(root) if it.isdigit()]:  # noqa: PTH208
            ended = Exchange(root / job).ended
            if os.access(ended, os.F_OK) and ended.read_bytes().endswith(b"\n"):
                rest = self._mirror.changes(partial(_is_read_afterwards, within=f"{job}/"))
                messages += sorted(rest, key=lambda it: it["file"].endswith(ended.name))
                remove_tree(ended.parent)
        return messages


def _adopt_orphans() -> None:
    """Keep all of a launch below this process, since remote ranks get another node's mark."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _reap_orphans(but: int) -> None:
    with suppress(ChildProcessError):
        while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if ended.si_pid == but:
                return
            os.waitpid(ended.si_pid, 0)


def _kill_descendants() -> None:
    while left := psutil.Process().children(recursive=True):
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        if psutil.wait_procs(left, BEAT_SECONDS)[1]:
            return  # It is stuck in the kernel, and Slurm has its ways with that.


def _is_read_afterwards(name: str, within: str = "") -> bool:
    return name.startswith(within) and not name.endswith(".printed")  # The log has that.


def _ignore_stop_signals() -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _terminate(number: int, frame: object) -> None:
    _ignore_stop_signals()
    raise _Terminated


def main(kind: str, argument: str) -> None:
    if kind == "survey":
        _send([_survey(json.loads(argument))])
        return
    for number in _STOP_SIGNALS:
        signal.signal(number, _terminate)
    _adopt_orphans()
    folder = Path(argument)
    folder.mkdir(0o700)
    try:
        (folder / processes.MARK).write_text(processes.owner())
        _Launch(folder).run()
    except _Terminated:
        _send([{"terminated": True}])
    finally:
        _ignore_stop_signals()
        _kill_descendants()
        remove_tree(folder)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        main(*sys.argv[1:])
