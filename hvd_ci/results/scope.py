"""Work out how much of its matrix a run was asked for."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from hvd_ci.results import collect


@dataclass(frozen=True)
class Scope:
    """What a run's filters left out."""

    # By cell, the suites that were not asked for.
    left_out: Mapping[str, Collection[str]] = field(default_factory=dict)
    # Only some units or tests of a suite were asked for.
    narrowed: bool = False

    @property
    def filtered(self) -> bool:
        return self.narrowed or bool(self.left_out)


def scope_of(collection: collect.Collection) -> Scope:
    """Return the scope of all the runs together. The parts that CI jobs take may add up to all."""
    chosen = {
        (cell, suite)
        for run in collection.runs
        for cell, suites in run.chosen.items()
        for suite in suites
    }
    left_out: dict[str, set[str]] = {}
    for run in collection.runs:
        for cell, suites in run.left_out.items():
            if rest := {suite for suite in suites if (cell, suite) not in chosen}:
                left_out.setdefault(cell, set()).update(rest)
    shards = [(run.id, run.shard) for run in collection.runs if run.shard]
    lacking = any(
        len({other.index for name, other in shards if name == run}) < shard.count
        for run, shard in shards
    )
    narrowed = any(unit.record and unit.record.narrowed for unit in collection.units)
    return Scope(left_out, lacking or narrowed)
