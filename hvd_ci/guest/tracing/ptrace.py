"""Follow a command and all its children, and stop each at the system calls that name a file.

A seccomp filter picks the calls, so that all others run at full speed. It hands them to ptrace:
seccomp's own notifications would let a signal fail a `stat` with EINTR, which no program expects.
"""

from __future__ import annotations

import ctypes
import os
import signal
import struct
from typing import Callable, Sequence

from ..processes import exit_code

# Each call's number on x86-64 and on Arm, which has none of the older ones.
_NUMBERS = {
    "open": (2, None), "creat": (85, None), "openat": (257, 56), "openat2": (437, 437),
    "stat": (4, None), "lstat": (6, None), "newfstatat": (262, 79), "statx": (332, 291),
    "access": (21, None), "faccessat": (269, 48), "faccessat2": (439, 439),
    "readlink": (89, None), "readlinkat": (267, 78), "chdir": (80, 49),
    "execve": (59, 221), "execveat": (322, 281), "getdents": (78, None), "getdents64": (217, 61),
    "mkdir": (83, None), "mkdirat": (258, 34), "rmdir": (84, None), "truncate": (76, 45),
    "unlink": (87, None), "unlinkat": (263, 35), "chmod": (90, None), "fchmodat": (268, 53),
    "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276),
    "link": (86, None), "linkat": (265, 37), "symlink": (88, None), "symlinkat": (266, 36),
    "mknod": (133, None), "mknodat": (259, 33), "utimensat": (280, 88),
    "connect": (42, 203), "ptrace": (101, 117), "io_uring_setup": (425, 425),
    "bind": (49, 200), "mount": (165, 40), "chroot": (161, 51),
}  # fmt: skip
# The column above, the name in seccomp, seccomp's own number, and where five arguments lie among
# the registers.
_MACHINES = {
    "x86_64": (0, 0xC000003E, 317, (14, 13, 12, 7, 9)),
    "aarch64": (1, 0xC00000B7, 277, (0, 1, 2, 3, 4)),
}
# A call of a 32-bit program, whose numbers are others.
FOREIGN = "a 32-bit call"
# No call: a program has been loaded.
LOADED = "loaded"
_CALLS = [FOREIGN, *_NUMBERS]

_CONT, _EVENT_MESSAGE, _REGISTERS, _SEIZE, _LISTEN = 7, 0x4201, 0x4204, 0x4206, 0x4208
# Follow fork, vfork, clone, exec and seccomp, and kill all if the tracer ends.
_OPTIONS = 0x2 | 0x4 | 0x8 | 0x10 | 0x80 | 0x100000
_EVENT_EXEC, _EVENT_SECCOMP, _EVENT_STOP = 4, 7, 128
_ALL_THREADS = 0x40000000
_POLLS = 50
_STOPPING = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_LOAD, _IF_EQUAL, _RETURN, _TRACE, _ALLOW = 0x20, 0x15, 0x06, 0x7FF00000, 0x7FFF0000
_FOURTH_ARGUMENT, _EMPTY_PATH = 40, 0x1000
_NO_NEW_PRIVILEGES, _SET_FILTER = 38, 1
# Or a kernel before 5.16 would slow the tests down with a mitigation of Spectre.
_ALLOW_SPECULATION = 4

_libc = ctypes.CDLL(None)
_ptrace, _syscall = _libc.ptrace, _libc.syscall
_ptrace.argtypes = [ctypes.c_long] * 4
_syscall.argtypes = [ctypes.c_long] * 4

# Given the thread, the call's name and its arguments, before the call is made.
Observer = Callable[[int, str, Sequence[int]], None]


def fork() -> tuple[int, int]:
    """Fork. Return the child's id, or 0 in the child, and the pipe between the two."""
    told, tell = os.pipe()
    child = os.fork()
    os.close(told if child else tell)
    return child, tell if child else told


def start_stopping(told: int) -> bool:
    """In the child, stop at each call from now on. Return False where tracing is forbidden."""
    seized = os.read(told, 1)
    os.close(told)
    if not seized:
        return False
    column, architecture, seccomp, _ = _MACHINES[os.uname().machine]
    return _install(_filter(column, architecture), seccomp)


def follow(child: int, tell: int, observe: Observer, threads: set[int]) -> int:
    """Follow the child to its end, and return its exit code. `threads` are the ones alive."""
    machine = _MACHINES.get(os.uname().machine)
    if machine and _ptrace(_SEIZE, child, 0, _OPTIONS) == 0:
        os.write(tell, b".")
    os.close(tell)
    return _serve(child, machine[3] if machine else (), observe, threads)


def _filter(column: int, architecture: int) -> bytes:
    """Build the seccomp filter. For a traced call it returns that call's index in `_CALLS`."""
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), (_RETURN, 0, 0, _TRACE)]
    program.append((_LOAD, 0, 0, 0))
    for name, numbers in _NUMBERS.items():
        if numbers[column] is not None:
            steps = [(_RETURN, 0, 0, _TRACE | _CALLS.index(name))]
            if name == "newfstatat":  # With just this flag, it is some glibcs' `fstat`.
                of_descriptor = [(_IF_EQUAL, 0, 1, _EMPTY_PATH), (_RETURN, 0, 0, _ALLOW)]
                steps[:0] = [(_LOAD, 0, 0, _FOURTH_ARGUMENT), *of_descriptor]
            program += [(_IF_EQUAL, 0, len(steps), numbers[column] or 0), *steps]
    program.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)


def _install(program: bytes, seccomp: int) -> bool:
    code = ctypes.create_string_buffer(program)
    head = ctypes.create_string_buffer(struct.pack("HP", len(program) // 8, ctypes.addressof(code)))
    _libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    return not _syscall(seccomp, _SET_FILTER, _ALLOW_SPECULATION, ctypes.addressof(head))


def _next_event() -> tuple[int, int]:
    """Wait for a thread. Calls come in bursts, and waking an idle core doubles a stop's cost."""
    for _ in range(_POLLS):
        thread, status = os.waitpid(-1, _ALL_THREADS | os.WNOHANG)
        if thread:
            return thread, status
        os.sched_yield()
    return os.waitpid(-1, _ALL_THREADS)


def _serve(child: int, places: Sequence[int], observe: Observer, threads: set[int]) -> int:
    registers, message = (ctypes.c_ulong * 34)(), ctypes.c_ulong()
    where = (ctypes.c_ulong * 2)(ctypes.addressof(registers), ctypes.sizeof(registers))
    filtered = False
    while True:
        thread, status = _next_event()
        if not os.WIFSTOPPED(status):
            threads.discard(thread)
            if thread == child:
                return exit_code(status)
            continue
        threads.add(thread)
        event, number = status >> 16, os.WSTOPSIG(status)
        if event == _EVENT_SECCOMP:
            filtered = True
            # These fail if it has just been killed, and then it makes no call.
            killed = _ptrace(_EVENT_MESSAGE, thread, 0, ctypes.addressof(message))
            if not (killed or _ptrace(_REGISTERS, thread, 1, ctypes.addressof(where))):
                call = _CALLS[message.value] if message.value < len(_CALLS) else FOREIGN
                observe(thread, call, [registers[place] for place in places])
        elif event == _EVENT_EXEC and filtered:
            observe(thread, LOADED, ())
        if event == _EVENT_STOP and number in _STOPPING:
            _ptrace(_LISTEN, thread, 0, 0)
        else:
            _ptrace(_CONT, thread, 0, 0 if event else number)
