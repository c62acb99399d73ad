"""Check that the shards of a run together ran all of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from hvd_ci.results.model import Problem, ReportedUnit
from hvd_ci.results.records import Part, RunRecord, ShardRecord, unit_title

_NAMED = 20
_ALIKE = "Give every shard the same files and the same --timings, and a --results of its own."


def missing_shards(runs: Sequence[RunRecord], units: Sequence[ReportedUnit]) -> Iterator[Problem]:
    """Yield a problem for each absent shard, and for each unit that no shard ran."""
    together: dict[tuple[str, int], list[ShardRecord]] = defaultdict(list)
    for run in runs:
        if run.shard:
            together[run.id, run.shard.count].append(run.shard)
    recorded = {(unit.cell, unit.title) for unit in units}
    # A session runs by file where its shard finds xdist's -n, which the other shards cannot know.
    recorded |= {(u.cell, unit_title(u.suite, "", u.record.launcher)) for u in units if u.record}
    for (_, count), shards in together.items():
        absent = sorted(set(range(1, count + 1)) - {shard.index for shard in shards})
        if absent:
            yield _absent(shards[0], absent)
        else:
            yield from _dropped(shards, recorded)
    if together:
        yield from _mismatched_parts(units)


def _mismatched_parts(units: Sequence[ReportedUnit]) -> Iterator[Problem]:
    """Yield a problem for each file that shards divided differently, which may leave tests out."""
    parts: dict[tuple[str, str], dict[str, list[Part]]] = defaultdict(lambda: defaultdict(list))
    for record in (unit.record for unit in units):
        if record and record.part:
            title = unit_title(record.suite, record.file, record.launcher)
            parts[record.cell, title][record.part.division].append(record.part)
    for (cell, title), divisions in parts.items():
        whole = (len({part.index for part in each}) == each[0].count for each in divisions.values())
        if len(divisions) > 1 and not any(whole):
            yield Problem("missing", title, "shards divided it differently", cell, remedy=_ALIKE)


def _absent(known: ShardRecord, indexes: Sequence[int]) -> Problem:
    named = ", ".join(f"{index}/{known.count}" for index in indexes[:_NAMED])
    more = f" and {len(indexes) - _NAMED:,} more" if len(indexes) > _NAMED else ""
    return Problem(
        "missing",
        f"shard{'s' * (len(indexes) > 1)} {named}{more} of {', '.join(known.suites)}",
        "left no results",
        next(iter(known.units)) if len(known.units) == 1 else "",
        allowed=known.allow_failure,
        remedy="Give `report` every shard's results. All shards need the same cells and suites.",
    )


def _dropped(
    shards: Sequence[ShardRecord], recorded: Collection[tuple[str, str]]
) -> Iterator[Problem]:
    listed = {(cell, title) for s in shards for cell, titles in s.units.items() for title in titles}
    for cell, title in sorted(listed.difference(recorded)):
        yield Problem("missing", title, "no shard ran it", cell, remedy=_ALIKE)
