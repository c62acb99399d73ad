"""Turn the log of a failed step into an error that says what to change in the matrix."""

import re
from dataclasses import replace
from pathlib import Path

from hvd_ci.diagnosis.causes import fault_in
from hvd_ci.diagnosis.findings import diagnose, first_error
from hvd_ci.diagnosis.log_reader import without_prefixes
from hvd_ci.diagnosis.origin import Origin
from hvd_ci.diagnosis.remedies import GIT, FailureContext, is_unbuilt, remedy_among, remedy_for
from hvd_ci.engines.log import StepFailed
from hvd_ci.guest.build.check_requirements import STALE
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.sources import ignored_advice
from hvd_ci.support.errors import Failed, HvdCiError, Unavailable

# Only the end counts: an earlier fault may have passed when it was tried again.
_FAULT_CHARACTERS = 2**13
# uv names the package that it could not build before all of that build's output.
_TAIL_BYTES = 2**20
_STALE_LOCK = re.compile(rf"{STALE} (.*)")
_FAILED_CHECK = re.compile(r"FAILED (?P<check>\S+) \[(?P<cause>[\w-]+)\??\]: (?!not run, because)")


def explain(failure: StepFailed, matrix: Matrix, cell: Cell) -> tuple[HvdCiError, str | None]:
    """Return the error, and its cause's id if it has one."""
    origin, tail, step = Origin.of(matrix, cell), _tail(failure.log), failure.step
    if stale := _STALE_LOCK.search(tail):
        return Failed(
            f"the lock does not fit what was built: {stale[1]}",
            f"Run `hvd-ci lock --upgrade {cell.name}`. If this stays, the package requires other "
            f"things as it is built than as it is locked: at {matrix.place(cell, 'pip')}, name "
            "them under `pip`, or under `overrides` to keep another version.",
        ), "setup-py"
    line = first_error(failure.log)
    quoted = f"\n{line}" if line else ""
    if fault := fault_in(tail[-_FAULT_CHARACTERS:], not step or step.phase == "install"):
        kind = Unavailable if fault.unavailable else Failed
        remedy = remedy_among(fault.matrix, origin) or fault.remedy
        return kind(f"{failure.message}: {fault.meaning}{quoted}", remedy), None
    context = FailureContext(evidence=line or "", step=step.id if step else "")
    head, lines = failure.message, [line] if line else []
    if findings := diagnose(failure.log):
        context = replace(context, cause=findings[0].cause, evidence=findings[0].line)
        head, lines = f"{head} [{context.cause}]", [context.evidence]
    if not findings or is_unbuilt(tail):
        context = replace(context, evidence=f"{context.evidence}\n{tail}")
    contexts = [context]
    if checks := _failed_checks(tail):
        # A guess yields to the line that it quotes, which has no check's name in it.
        first = next((check for check, each in checks.items() if each.evidence in lines), None)
        first = first or next(iter(checks))
        lines += [each.evidence for each in checks.values() if each.evidence not in lines]
        others = (each for check, each in checks.items() if _is_of_a_package(check, first, origin))
        contexts = [replace(context, check=first), *others]
    remedies = "\n".join(dict.fromkeys(remedy_for(each, origin) or "" for each in contexts))
    withheld = ignored_advice.advice(matrix, cell, tail)
    return Failed("\n".join([head, *lines]), f"{withheld}\n{remedies}".strip()), context.cause


def explain_lock(error: HvdCiError, matrix: Matrix, cell: Cell) -> HvdCiError:
    """Add the line to change to the error of a cell that could not be locked."""
    origin = Origin.of(matrix, cell)
    if isinstance(error, Failed) and (advice := ignored_advice.advice(matrix, cell, error.message)):
        return Failed(error.message, f"{origin.place()}: {advice}")
    if isinstance(error, Unavailable) or re.search(rf"{re.escape(origin.file)}:\d", str(error)):
        return error
    if cause := re.search(r"\[([\w-]+)\]$", error.message.partition("\n")[0]):
        remedy = remedy_for(FailureContext(cause[1], error.message), origin)
    else:
        remedy = f"{origin.place()}: {error.remedy or 'This entry gives the cell.'}"
    return type(error)(error.message, remedy or "")


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        return file.read().decode(errors="replace")


def _failed_checks(output: str) -> dict[str, FailureContext]:
    """Find each failed check once, though BuildKit prints the end of a failed step again."""
    checks: dict[str, FailureContext] = {}
    for line in (without_prefixes(line) for line in output.splitlines() if "FAILED" in line):
        if failed := _FAILED_CHECK.match(line):
            checks.setdefault(
                failed["check"], FailureContext(failed["cause"], line, check=failed["check"])
            )
    return checks


def _is_of_a_package(check: str, first: str, origin: Origin) -> bool:
    """Tell a check that needs a remedy of its own. Horovod's mostly fail for one reason."""
    name = check.partition(":")[2]
    member = origin.packages.get(name)
    return check != first and (not member.framework if member else name.startswith(GIT))
