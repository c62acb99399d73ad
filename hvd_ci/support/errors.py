"""Errors that a user can act on. `main` catches them once and exits with their code."""

import errno
from enum import IntEnum

from hvd_ci.support.redaction import redact


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    UNAVAILABLE = 3
    INTERRUPTED = 130


class HvdCiError(Exception):
    """An error with a message, and a remedy where there is one."""

    exit_code = ExitCode.FAILED

    def __init__(self, message: str, remedy: str = "") -> None:
        # They quote addresses and tools, and go into records and reports as well.
        self.message = redact(message)
        self.remedy = redact(remedy)
        super().__init__(self.message)

    def __str__(self) -> str:
        return f"{self.message}\n{self.remedy}" if self.remedy else self.message


class Failed(HvdCiError):
    """A build, check or test failed."""


class Impossible(Failed):
    """A cell asks for what does not exist. Unlike BadInput, it stops no other cell."""

    exit_code = ExitCode.BAD_INPUT


class BadInput(HvdCiError):
    """A file or argument is wrong."""

    exit_code = ExitCode.BAD_INPUT


class Unavailable(HvdCiError):
    """The machine or a service lacks something."""

    exit_code = ExitCode.UNAVAILABLE

    @classmethod
    def from_os_error(cls, error: OSError) -> "Unavailable":
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return cls(f"the disk is full: {error}", "Free some space; `hvd-ci clean` helps.")
        return cls(str(error))
