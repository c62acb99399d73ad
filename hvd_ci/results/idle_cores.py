"""Suggest `split` where a suite ran for long as one session, beside cores that had no work."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from hvd_ci.results.collect import Collection
from hvd_ci.results.model import ReportedUnit
from hvd_ci.results.records import CellRecord, UnitRecord
from hvd_ci.support.text import duration, plural

# Each further launch takes seconds to start, so a shorter session gains little.
LONG_SECONDS = 20


def split_advice(collection: Collection) -> Iterator[str]:
    """Yield a note for each suite that a `split` would speed up."""
    # The units of one results folder shared a machine.
    machines: dict[Path, list[tuple[ReportedUnit, UnitRecord]]] = defaultdict(list)
    for unit in collection.units:
        if unit.record and unit.log and not unit.reused:
            machines[unit.log.parent.parent.parent].append((unit, unit.record))
    longest: dict[str, tuple[float, int, UnitRecord]] = {}
    for folder, units in machines.items():
        builds = [cell for cell, place in collection.cells if place.parent == folder]
        for unit, record in units:
            seconds = record.finished - record.started
            if not record.one_session or record.gpus or seconds < LONG_SECONDS:
                continue
            idle = round(_idle_cores(record, [other for _, other in units], builds))
            worth = idle >= record.ranks and len({run.test for run in unit.runs}) > 1
            if worth and seconds > longest.get(record.suite, (0,))[0]:
                longest[record.suite] = seconds, idle, record
    for suite, (seconds, idle, record) in longest.items():
        how = "`split: time`" if record.file else "`split: file`"
        yield (
            f"The suite {suite} ran for {duration(seconds)} as one pytest session, with "
            f"{plural(idle, 'core')} idle. If its tests do not depend on each other, "
            f"{how} runs them side by side."
        )


def _idle_cores(
    session: UnitRecord, units: Sequence[UnitRecord], builds: Sequence[CellRecord]
) -> float:
    """Return how many cores were idle on average during a session. A build uses them all."""

    def share(other: UnitRecord | CellRecord) -> float:
        both = min(session.finished, other.finished) - max(session.started, other.started)
        return max(0, both) / (session.finished - session.started)

    testing = sum(share(unit) * unit.ranks for unit in units)
    return session.cores * (1 - max(map(share, builds), default=0)) - testing
