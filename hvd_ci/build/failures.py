"""Turning the log of a failed step into an error that says what to do."""

import re

from hvd_ci.diagnosis.findings import diagnose, first_error
from hvd_ci.engines.log import StepFailed
from hvd_ci.recipe.resolve import NETWORK_FAULT
from hvd_ci.support.errors import Failed, HvdCiError, Unavailable

Faults = tuple[tuple[re.Pattern[str], type[HvdCiError], str, str], ...]

# Only the end counts: an earlier fault may have passed when it was tried again.
_TAIL_BYTES = 2**13
# Faults that are not the cell's. The first that matches wins.
_MACHINE_FAULTS: Faults = (
    (
        re.compile(r"No space left on device|Disk quota exceeded", re.IGNORECASE),
        Unavailable,
        "the disk is full",
        "Free some space; `hvd-ci clean` helps.",
    ),
    (
        re.compile(
            r"connect to the Docker daemon|code = Unavailable|error during connect|dial gRPC"
        ),
        Unavailable,
        "the Docker engine went away",
        "Start it and run again; finished steps are kept.",
    ),
)
_DOWNLOAD_FAULTS: Faults = (
    (
        re.compile(r"Hash mismatch|hash mismatch|sha256 .*mismatch"),
        Failed,
        "a download does not have the hash in the lock",
        "Check your mirror. If the lock is at fault, run `hvd-ci lock --upgrade`.",
    ),
    (
        re.compile(r"failed to (resolve source metadata|create LLB definition)|pull access denied"),
        Unavailable,
        "the base image cannot be pulled",
        "Set HVD_CI_BASE to a Debian 12 image that you have, or make one with\n"
        "`scripts/start-engine --local-base`.",
    ),
    (
        re.compile(
            f"{NETWORK_FAULT.pattern}|error: failed to fetch|NewConnectionError", re.IGNORECASE
        ),
        Unavailable,
        "a download failed, also when tried again",
        "Check the network, and your index, proxy and certificate settings.",
    ),
)


def explain(failure: StepFailed) -> tuple[HvdCiError, str | None]:
    """The error, and its cause's id if it has one."""
    with failure.log.open("rb") as log:
        log.seek(max(0, failure.log.stat().st_size - _TAIL_BYTES))
        tail = log.read().decode(errors="replace")
    line = first_error(failure.log)
    said = f"\n{line}" if line else ""
    downloads = not failure.step or failure.step.phase == "install"
    for pattern, kind, meaning, remedy in _MACHINE_FAULTS + (_DOWNLOAD_FAULTS if downloads else ()):
        if pattern.search(tail):
            return kind(f"{failure.message}: {meaning}{said}", remedy), None
    findings = diagnose(failure.log)
    if findings:
        found = findings[0]
        return Failed(f"{failure.message} [{found.cause}]\n{found.line}", found.remedy), found.cause
    return Failed(f"{failure.message}{said}"), None
