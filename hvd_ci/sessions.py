"""Run an hvd-ci command from a session of a noxfile."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import nox

CLEAN_UP_SECONDS = 60


def run_command(session: "nox.Session", command: str, python: str | None = None) -> None:
    """Run `hvd-ci COMMAND` with the session's arguments, and let it clean up after Ctrl-C."""
    # nox has compiled the noxfile into this folder, which `git status` should not show.
    with suppress(OSError), Path("__pycache__/.gitignore").open("x", encoding="utf-8") as file:
        file.write("*\n")
    # By default nox kills a command half a second after Ctrl-C, which would leave containers.
    session.run(
        python or sys.executable,
        *("-m", "hvd_ci", command, *session.posargs),
        external=True,
        interrupt_timeout=CLEAN_UP_SECONDS,
        terminate_timeout=CLEAN_UP_SECONDS,
    )
