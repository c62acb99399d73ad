"""Work out what each system call tells a launch about the files, or changes in them."""

from __future__ import annotations

import ctypes
import os
import re
import socket
import stat
import struct
import time
from functools import lru_cache
from pathlib import Path
from typing import Callable, Sequence

from . import COLLECTED, KIND_ONLY, SIGNAL, ptrace
from .leftovers import Leftovers
from .reads import Reads
from .states import CONTENT, KIND

# Where a call has its paths among its arguments; negative if a folder's descriptor comes first.
_LOOKS = {
    "stat": 0, "lstat": 0, "access": 0, "readlink": 0, "chdir": 0,
    "newfstatat": -1, "statx": -1, "faccessat": -1, "faccessat2": -1, "readlinkat": -1,
}  # fmt: skip
_CHANGES = {
    "mkdir": [0], "truncate": [0], "unlink": [0], "chmod": [0], "mknod": [0], "link": [0, 1],
    "symlink": [1], "mkdirat": [-1], "unlinkat": [-1], "fchmodat": [-1], "mknodat": [-1],
    "linkat": [-1, -3], "symlinkat": [-2], "utimensat": [-1], "rmdir": [0],
}  # fmt: skip
_MOVES = {"rename": [0, 1], "renameat": [-1, -3], "renameat2": [-1, -3]}
_RUNS = {"execve": 0, "execveat": -1}
_OPENS = {"open": 0, "creat": 0, "openat": -1, "openat2": -1}
_OVERWRITES = os.O_CREAT | os.O_TRUNC
_WORKING_FOLDER, _REMOVE_FOLDER, _DNS = -100, 0x200, 53
_LISTENS = "0A"
_BYTECODE = re.compile(r"(.*)/__pycache__/([^/.]+)\.[^/]*pyc", re.DOTALL)
_OWN_PROCESS = re.compile(r"/proc/(self|thread-self)(?=/)|/dev(?=/fd/)")


class Untraceable(Exception):
    """The command would behave otherwise than it does untraced."""


class Calls:
    def __init__(self, reads: Reads, offline: bool, on_signal: Callable[[str], None]) -> None:
        self.reads = reads
        self._offline = offline
        self._on_signal = on_signal
        self._others_ports = set() if offline else _listening(int(time.monotonic()) // 2)
        self._kind_only: set[int] = set()
        # Says to what outside the launch it has connected.
        self.connection = ""
        # Only a fork server's job has them.
        self.leftovers: Leftovers | None = None

    def __call__(self, thread: int, call: str, arguments: Sequence[int]) -> None:
        try:
            self._note(thread, call, arguments)
        except PermissionError:
            self.reads.gap = "a process of it could not be followed"
        except (OSError, OverflowError):
            pass  # The address or descriptor is a bad one, so the call itself fails.

    def _note(self, thread: int, call: str, arguments: Sequence[int]) -> None:
        reads = self.reads

        def path(at: int) -> str:
            return _path(thread, arguments, at)

        reads.links_may_move |= call in _MOVES or call.startswith(("link", "symlink"))
        if call in _LOOKS:
            self._look(thread, path(_LOOKS[call]))
        elif call in _OPENS:
            at = _OPENS[call]
            self._open(path(at), _flags(thread, call, arguments[abs(at) + 1]))
        elif call.startswith("getdents"):
            reads.list_folder(_folder(thread, arguments[0]))
        elif call in _CHANGES:
            for each in filter(None, map(path, _CHANGES[call])):
                reads.change(self._changing(each))
                if call == "rmdir" or (call == "unlinkat" and arguments[2] & _REMOVE_FOLDER):
                    reads.list_folder(each)
        elif call in _MOVES:
            reads.move(*(self._changing(path(at)) for at in _MOVES[call]))
        elif call in _RUNS:
            self._run(path(_RUNS[call]))
        elif call == ptrace.LOADED:  # The kernel itself opens a script's interpreter.
            reads.look(os.readlink(f"/proc/{thread}/exe"))
        elif call == "connect":
            given = _memory(thread, arguments[1], 28)
            address = None if self._offline else _outside(given, self._others_ports)
            if address:
                self.connection = f"it connected to {address}"
        elif call == "bind":
            self._bind(thread, _memory(thread, arguments[1], min(arguments[2], 110)))
        elif call == "ptrace":
            raise Untraceable("it traces a process itself")
        else:
            reads.gap = f"it used {call}"

    def _look(self, thread: int, path: str) -> None:
        if path == KIND_ONLY:
            self._kind_only ^= {thread}
        elif path == COLLECTED:
            self.reads.named = set()
        elif path.startswith(SIGNAL):
            self._on_signal(path)
        elif path:
            kind_only = thread in self._kind_only or path in self.reads.named
            self.reads.look(path, KIND if kind_only else CONTENT)

    def _bind(self, thread: int, address: bytes) -> None:
        if address[:2] == struct.pack("H", socket.AF_UNIX):
            name = os.fsdecode(address[2:].partition(b"\0")[0])
            if name:
                self._changing(os.path.join(_folder(thread, _WORKING_FOLDER), name))
        elif self.leftovers and self._offline and any(address[2:4]):
            self.leftovers.took_a_port = True

    def _changing(self, path: str) -> str:
        if self.leftovers and path:
            self.leftovers.note(path)
        return path

    def _open(self, path: str, flags: int) -> None:
        if not path:
            return
        if flags & (_OVERWRITES | os.O_EXCL) == _OVERWRITES:
            self.reads.overwrite(self._changing(path))
        elif flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
            self.reads.change(self._changing(path))
        else:
            self.reads.look(path)
            bytecode = self.reads.named and _BYTECODE.fullmatch(path)
            if bytecode:  # It stands for its source, at which Python has only looked.
                self.reads.look(f"{bytecode[1]}/{bytecode[2]}.py")

    def _run(self, path: str) -> None:
        if path:
            self.reads.look(path)
            if os.geteuid() and os.path.exists(path) and os.stat(path).st_mode & stat.S_ISUID:
                raise Untraceable(f"it runs {path} as another user")


def _memory(thread: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)


def _folder(thread: int, argument: int) -> str:
    descriptor = ctypes.c_int(argument).value
    name = "cwd" if descriptor == _WORKING_FOLDER else f"fd/{descriptor}"
    return os.readlink(f"/proc/{thread}/{name}")


def _path(thread: int, arguments: Sequence[int], at: int) -> str:
    """Read a call's path. It is empty for a descriptor, whose file was noted when it was opened."""
    address = arguments[abs(at)]
    name = os.fsdecode(_memory(thread, address, 4096).partition(b"\0")[0]) if address else ""
    if name.startswith("/") or not name:
        own = _OWN_PROCESS.match(name)
        return f"/proc/{thread}{name[own.end() :]}" if own else name
    return f"{_folder(thread, arguments[-at - 1] if at < 0 else _WORKING_FOLDER)}/{name}"


def _flags(thread: int, call: str, argument: int) -> int:
    if call == "openat2":
        return int(struct.unpack("Q", _memory(thread, argument, 8))[0])
    return _OVERWRITES if call == "creat" else argument


@lru_cache(maxsize=1)
def _listening(moment: int) -> set[int]:
    """Return the ports of this machine's own servers. Quick jobs share it, as it takes 10 ms."""
    tables = (path.read_text() for path in Path("/proc/net").glob("tcp*"))
    rows = (row.split() for table in tables for row in table.splitlines()[1:])
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENS}


def _outside(address: bytes, others_ports: set[int]) -> str | None:
    """Name the address unless it is the launch's own. DNS is left out: launchers look up names."""
    family, port = struct.unpack("H", address[:2])[0], struct.unpack("!H", address[2:4])[0]
    if family not in (socket.AF_INET, socket.AF_INET6) or port == _DNS:
        return None
    host = socket.inet_ntop(family, address[4:8] if family == socket.AF_INET else address[8:24])
    try:
        with socket.socket(family) as probe:
            probe.bind((host, 0))
    except OSError:
        return host
    return f"port {port}" if port in others_ports else None
