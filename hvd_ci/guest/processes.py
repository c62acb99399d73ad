"""Small things that the standard library of Python 3.7 lacks."""

from __future__ import annotations

import os
import signal
import sys


def exit_code(status: int) -> int:
    """A `waitpid` status as a shell gives it."""
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def restore_signals() -> None:
    """Python ignores these, and a program that it executes would inherit that."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)


def become(command: list[str]) -> int:
    """Execute it in this process. Returns a shell's exit code if that cannot be done."""
    restore_signals()
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"error: cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
    return 127
