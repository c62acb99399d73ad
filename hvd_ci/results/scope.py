"""How much of its matrix a run was asked for. CI jobs that each take a part may add up to all."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from hvd_ci.results import collect


@dataclass(frozen=True)
class Scope:
    # By cell, the suites that were not asked for.
    left_out: Mapping[str, Collection[str]] = field(default_factory=dict)
    # Only some units or tests of a suite were.
    narrowed: bool = False

    @property
    def filtered(self) -> bool:
        return self.narrowed or bool(self.left_out)


def scope_of(found: collect.Collection) -> Scope:
    chosen = {(c, suite) for run in found.runs for c, row in run.chosen.items() for suite in row}
    left_out: dict[str, set[str]] = {}
    for run in found.runs:
        for cell, suites in run.left_out.items():
            if rest := {suite for suite in suites if (cell, suite) not in chosen}:
                left_out.setdefault(cell, set()).update(rest)
    shards = [(run.id, run.shard) for run in found.runs if run.shard]
    lacking = any(
        len({other.index for name, other in shards if name == run}) < shard.count
        for run, shard in shards
    )
    return Scope(left_out, lacking or any(u.record and u.record.narrowed for u in found.units))
