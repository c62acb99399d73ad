"""Find the cause of a failure in a suite, its remedy, and the command that repeats it.

A run with no failure needs none of the rules, so they are imported late.
"""

from __future__ import annotations

import io
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from hvd_ci.diagnosis.origin import Origin
from hvd_ci.results.model import Run
from hvd_ci.results.records import CellRecord, UnitRecord
from hvd_ci.support.text import printable

if TYPE_CHECKING:
    from hvd_ci.diagnosis.findings import Finding

_LAST_LINES = 10
_WIDEST = 200


def find_cause(output: Path | str) -> Finding | None:
    """Return the likeliest cause that a unit's log, or the text of one failure, shows."""
    from hvd_ci.diagnosis.findings import diagnose

    source = io.BytesIO(output.encode(errors="replace")) if isinstance(output, str) else output
    return next(iter(diagnose(source, from_suite=True)), None)


def cause_of_test(record: UnitRecord, failure: str, is_only_failure: bool) -> str | None:
    """Return the cause of one test's failure.

    The unit's cause comes from its whole log, which may tell of another test.
    """
    if is_only_failure or not record.cause:
        return record.cause
    finding = find_cause(failure)
    return finding.cause if finding else None


def origin_of(cell: CellRecord | None) -> Origin:
    return cell.origin if cell and cell.origin else Origin()


def place_of(origin: Origin) -> str | None:
    """Return FILE:LINE of the cell's entry in the matrix, if the results have it."""
    return origin.place() if "" in origin.lines else None


def build_remedy(cell: CellRecord) -> str | None:
    from hvd_ci.diagnosis.causes import CAUSES
    from hvd_ci.diagnosis.remedies import FailureContext, remedy_for

    if cell.cause in CAUSES and not cell.remedy:
        return remedy_for(FailureContext(cell.cause, cell.error or ""), origin_of(cell))
    return cell.remedy


def unit_remedy(record: UnitRecord, origin: Origin, cause: str | None, text: str) -> str | None:
    from hvd_ci.diagnosis.remedies import FailureContext, remedy_for

    if record.remedy:
        return record.remedy
    evidence = f"{record.evidence}\n{text}" if cause and cause == record.cause else text
    failure = FailureContext(cause, evidence, suite=True, offline=record.offline)
    return remedy_for(failure, origin.in_suite(record.lines))


def command_for(record: UnitRecord, run: Run) -> str:
    """Return the unit's command, narrowed to this test where pytest has an id for it."""
    test = record.test_ids.get(str(run.test))
    if not test:
        return record.reproduce
    return f"{record.reproduce_test or record.reproduce} --test {shlex.quote(test)}"


def last_output(record: UnitRecord, run: Run) -> tuple[str, ...]:
    """Return the last lines of a command or session that failed, which has no assertion."""
    if str(run.test) != record.own_test:
        return ()
    lines = [line[:_WIDEST] for line in printable(run.detail).splitlines() if line.strip()]
    return tuple(lines[-_LAST_LINES:])
