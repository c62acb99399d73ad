"""Turning the log of a failed step into an error that says what to do."""

from hvd_ci.diagnosis.faults import fault_in
from hvd_ci.diagnosis.findings import diagnose, first_error
from hvd_ci.engines.log import StepFailed
from hvd_ci.support.errors import Failed, HvdCiError, Unavailable

# Only the end counts: an earlier fault may have passed when it was tried again.
_TAIL_BYTES = 2**13


def explain(failure: StepFailed) -> tuple[HvdCiError, str | None]:
    """The error, and its cause's id if it has one."""
    with failure.log.open("rb") as log:
        log.seek(max(0, failure.log.stat().st_size - _TAIL_BYTES))
        tail = log.read().decode(errors="replace")
    line = first_error(failure.log)
    said = f"\n{line}" if line else ""
    if fault := fault_in(tail, downloading=not failure.step or failure.step.phase == "install"):
        kind = Unavailable if fault.unavailable else Failed
        return kind(f"{failure.message}: {fault.meaning}{said}", fault.remedy), None
    findings = diagnose(failure.log)
    if findings:
        found = findings[0]
        return Failed(f"{failure.message} [{found.cause}]\n{found.line}", found.remedy), found.cause
    return Failed(f"{failure.message}{said}"), None
