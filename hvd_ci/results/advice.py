"""What to show beside a failure, so that it can be acted on."""

import shlex

from hvd_ci.diagnosis.causes import CAUSES
from hvd_ci.diagnosis.origin import Origin
from hvd_ci.diagnosis.remedies import FailureContext, remedy_for
from hvd_ci.results.model import Run
from hvd_ci.results.records import CellRecord, UnitRecord
from hvd_ci.support.text import printable

_LAST_LINES = 10
_WIDEST = 200


def origin_of(cell: CellRecord | None) -> Origin:
    return (cell.origin or Origin.from_axes(cell.axes)) if cell else Origin()


def place_of(origin: Origin) -> str | None:
    """FILE:LINE of the cell's entry, which results of earlier releases do not have."""
    return origin.place() if "" in origin.lines else None


def build_remedy(cell: CellRecord) -> str | None:
    # An earlier release recorded the remedy for an environment that was made by hand.
    if cell.cause in CAUSES and not (cell.origin and cell.remedy):
        return remedy_for(FailureContext(cell.cause, cell.error or ""), origin_of(cell))
    return cell.remedy


def unit_remedy(record: UnitRecord, origin: Origin, cause: str | None, said: str) -> str | None:
    if record.remedy and record.cause not in CAUSES:
        return record.remedy
    evidence = f"{record.evidence}\n{said}" if cause and cause == record.cause else said
    mishap = FailureContext(cause, evidence, suite=True, offline=record.offline)
    return remedy_for(mishap, origin.in_suite(record.lines))


def command_for(record: UnitRecord, run: Run) -> str:
    """The unit's command, narrowed to this test where pytest has an id for it."""
    test = record.test_ids.get(str(run.test))
    return f"{record.reproduce} {shlex.quote(f'--test={test}')}" if test else record.reproduce


def last_output(record: UnitRecord, run: Run) -> tuple[str, ...]:
    """For what is no test of pytest's, and so has no assertion to show: a command, a session."""
    if str(run.test) != record.own_test:
        return ()
    lines = [line[:_WIDEST] for line in printable(run.detail).splitlines() if line.strip()]
    return tuple(lines[-_LAST_LINES:])
