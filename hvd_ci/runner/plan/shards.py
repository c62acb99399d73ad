"""Split units between machines that cannot talk to each other.

A shard has to know its cells before it builds them, and so before pytest can collect a suite
there. Such a suite is therefore split as a row of slots, and each of its units later falls
into one.
"""

import heapq
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from hvd_ci.runner.plan.split_by_time import LANES_A_SHARD, expected_units
from hvd_ci.runner.plan.timings import Timings, key_of
from hvd_ci.runner.plan.units import Unit
from hvd_ci.support.errors import BadInput

# However many shards there are, one suite is spread over no more than these.
_MOST_SHARDS_A_SUITE = 1024


@dataclass(frozen=True)
class ShardShare:
    """One shard's part of a run."""

    # By the key of each unit that is known before any build.
    slots: Mapping[str, Sequence[str]]
    mine: frozenset[str]

    def has_part_in(self, unit: Unit) -> bool:
        return not self.mine.isdisjoint(self.slots[key_of(unit)])

    def of_collected(self, whole: Unit, units: Sequence[Unit]) -> list[Unit]:
        """Return the units of a collected suite that fall into this shard's slots."""
        slots = self.slots[key_of(whole)]
        new = sorted(set(map(key_of, units)) - set(slots))
        slot_of = {key: slots[at * len(slots) // len(new)] for at, key in enumerate(new)}
        return [unit for unit in units if slot_of.get(key_of(unit), key_of(unit)) in self.mine]


@dataclass(frozen=True)
class Shard:
    # From 1.
    index: int
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise BadInput(f"--shard: {text!r} is not I/N", "Count from 1: 1/3, 2/3 and 3/3.")
        return cls(int(match[1]), int(match[2]))

    def share(self, units: Sequence[Unit], timings: Timings | None = None) -> ShardShare:
        """Return this shard's part. `timings` must be the same on every machine."""
        timings = timings if timings and timings.seconds else None
        slots = {key_of(unit): self._slots(unit, timings) for unit in sorted(units, key=key_of)}
        weights = {slot: weight for row in slots.values() for slot, weight in row.items()}
        mine = self._by_load(weights) if timings else self._in_a_row(weights)
        return ShardShare({key: list(row) for key, row in slots.items()}, frozenset(mine))

    def _slots(self, unit: Unit, timings: Timings | None) -> dict[str, Fraction]:
        """Return the unit's slots, each with its weight."""
        lanes = LANES_A_SHARD * self.count
        known = timings and (expected_units(unit, timings, lanes) or timings.parts_of(unit))
        if known:
            return {key: Fraction(max(seconds, 0.01)) for key, seconds in known.items()}
        each = Fraction(max(timings.estimate(unit), 0.01)) if timings else Fraction(1)
        if not unit.uncollected:
            return {key_of(unit): each}
        # A multiple of the shards, so that a wrong guess still spreads one suite evenly.
        width = min(self.count, _MOST_SHARDS_A_SUITE)
        count = math.ceil(unit.likely_units / width) * width
        return {f"{key_of(unit)}#{at}": each * unit.likely_units / count for at in range(count)}

    def _in_a_row(self, weights: Mapping[str, Fraction]) -> list[str]:
        """Return this shard's run of neighbouring slots, so that it needs few cells."""
        total, before, mine = sum(weights.values()), Fraction(0), []
        for slot, weight in weights.items():
            if before * self.count // total == self.index - 1:
                mine.append(slot)
            before += weight
        return mine

    def _by_load(self, weights: Mapping[str, Fraction]) -> list[str]:
        """Return this shard's slots, where the heaviest goes first to the lightest shard."""
        loads = [(Fraction(0), index) for index in range(min(self.count, len(weights)))]
        mine = []
        for slot in sorted(weights, key=weights.__getitem__, reverse=True):
            load, lightest = loads[0]
            heapq.heapreplace(loads, (load + weights[slot], lightest))
            if lightest == self.index - 1:
                mine.append(slot)
        return mine
