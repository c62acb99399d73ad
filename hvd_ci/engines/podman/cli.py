"""Run the `podman` command."""

import json
import os
import subprocess
from collections.abc import Mapping
from typing import IO, Any

from hvd_ci.support.errors import Unavailable
from hvd_ci.support.redaction import redact


class PodmanFailed(Unavailable):
    """`podman` ended with an error."""

    def __init__(self, output: str, code: int) -> None:
        self.reason = reason_in(output) or f"exit code {code}"
        self.code = code
        super().__init__(f"Podman refused: {self.reason}")


def reason_in(output: str) -> str:
    """Return the error in Podman's output, without the warnings and progress before it."""
    return redact(output.rpartition("Error: ")[2].strip())


def podman(
    *arguments: str,
    stdin: bytes = b"",
    stdout: IO[bytes] | int = subprocess.PIPE,
    env: Mapping[str, str] | None = None,
) -> str:
    """Run `podman`, and return what it prints."""
    try:
        # In its own session, so that a second Ctrl-C does not cut a removal short.
        done = subprocess.run(
            ["podman", *arguments],
            input=stdin,
            env={**os.environ, **(env or {})},
            stdout=stdout,
            stderr=subprocess.PIPE,
            start_new_session=True,
            check=False,
        )
    except FileNotFoundError as error:
        raise Unavailable(
            "there is no `podman` command on PATH", "Install Podman, or use another --engine."
        ) from error
    if done.returncode:
        raise PodmanFailed(done.stderr.decode(errors="replace"), done.returncode)
    return (done.stdout or b"").decode(errors="replace")


def podman_json(*arguments: str) -> Any:
    return json.loads(podman(*arguments, "--format=json"))
