"""Bring the records of earlier releases up to date, as they are read."""

from collections.abc import Mapping, Sequence

from hvd_ci.diagnosis.origin import Origin
from hvd_ci.results.model import Source
from hvd_ci.results.records import CellRecord, UnitRecord


def upgrade_cell(record: CellRecord) -> CellRecord:
    if record.origin:
        return record
    # The remedy of a cause was then the one for an environment that was made by hand.
    remedy = None if _is_known(record.cause) else record.remedy
    return record.model_copy(update={"origin": Origin.from_axes(record.axes), "remedy": remedy})


def upgrade_unit(record: UnitRecord, attempts: Mapping[int, Sequence[Source]]) -> UnitRecord:
    changes: dict[str, object] = {}
    if _is_known(record.cause):  # As for a cell. The report now finds the remedy.
        changes["remedy"] = None
    # Only messages told of these two. A unit that was killed has no `not_run` either.
    if record.not_run is None:
        changes["not_run"] = {number: _not_run(sources) for number, sources in attempts.items()}
        changes["none_called"] = record.reason == "pytest called none of its tests"
    return record.model_copy(update=changes)


def _is_known(cause: str | None) -> bool:
    if not cause:  # A run with no failure need not load the causes.
        return False
    from hvd_ci.diagnosis.causes import CAUSES

    return cause in CAUSES


def _not_run(attempt: Sequence[Source]) -> list[str]:
    """Return the tests whose turn never came. One that failed on any rank had its turn."""
    bad = [run for source in attempt for run in source.runs if run.outcome.bad]
    failed = {run.test for run in bad if not run.message.startswith("not run: ")}
    return [str(run.test) for run in bad if run.test not in failed]
