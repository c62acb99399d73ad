"""The units of one run: those selected at its start, and those that collecting adds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from hvd_ci.matrix.model import Matrix
from hvd_ci.results.records import Group
from hvd_ci.runner.plan import split_by_time
from hvd_ci.runner.plan.collected import CollectedSuite, CollectedUnit
from hvd_ci.runner.plan.options import RunOptions
from hvd_ci.runner.plan.selection import Selection, require_matches, select_collected
from hvd_ci.runner.plan.units import Unit


@dataclass(frozen=True)
class Expansion:
    """The units that take the place of a whole suite once it is collected."""

    whole: Unit
    # Empty if the collection did not finish.
    in_all_shards: list[Unit]
    in_this_shard: list[Unit]


class RunPlan:
    """Threads share a plan with no lock: each suite's entries are written by the one thread that
    collected it, before any of its units starts."""

    def __init__(self, matrix: Matrix, options: RunOptions, selection: Selection) -> None:
        self.matrix = matrix
        self.options = options
        self.selection = selection
        self._suites: dict[Unit, CollectedSuite] = {}
        self._collected: dict[Unit, CollectedUnit] = {}
        self._groups: dict[Unit, Group] = {}

    def units_of(self, cell: str) -> list[Unit]:
        return [unit for unit in self.selection.units if unit.cell.name == cell]

    def collected(self, unit: Unit) -> CollectedUnit | None:
        """Return the unit's share of its suite's collection, or None if it collects for itself."""
        return self._collected.get(unit)

    def expand(self, whole: Unit, suite: CollectedSuite, lanes: int) -> Expansion:
        """Add a collected suite's units. `lanes` is how many of them can run at once here."""
        self._suites[whole] = suite
        chosen = suite.units
        if suite.complete:
            # A session that turned out to use xdist was selected whole, and for this shard alone.
            options = self.options if whole.uncollected else replace(self.options, units=())
            chosen = self._split_by_time(whole, select_collected(whole, chosen, options), lanes)
        self._collected.update(chosen)
        if not self.options.picks_tests:
            others = self.runs_in_part(whole) and any(each.tests for each in suite.units.values())
            group = Group(name=whole.title, units=len(chosen) + others)
            self._groups.update(dict.fromkeys(chosen, group))
        units = list(chosen)
        if not suite.complete:
            return Expansion(whole, [], units)
        if whole.uncollected and (share := self.selection.share):
            return Expansion(whole, units, share.of_collected(whole, units))
        return Expansion(whole, units, units)

    def group_of(self, unit: Unit, none_left: bool) -> Group:
        """Return the units, this one among them, of which at least one must run a test."""
        if unit in self._groups:
            return self._groups[unit]
        name = "" if self.options.picks_tests else unit.suite_label
        members = sum(
            other.cell.name == unit.cell.name and name in ("", other.suite_label)
            for other in self.selection.in_all_shards
        )
        # A built-in unit is one file of its suite, and -k hides the tests that it deselects.
        is_empty = none_left and not (unit.builtin or self.options.picks_tests)
        return Group(name=name, units=members + (self.runs_in_part(unit) and not is_empty))

    def runs_in_part(self, unit: Unit) -> bool:
        """Return whether `--last-failed` leaves out some of its suite."""
        return unit.suite_label in self.selection.partial_suites.get(unit.cell.name, ())

    def require_named_units(self) -> None:
        """Raise for a `--unit` that names nothing. That shows once every suite is collected."""
        known = list(self.selection.in_all_shards)
        for whole in self.selection.in_all_shards:
            if whole.uncollected:
                suite = self._suites.get(whole)
                if not (suite and suite.complete):
                    return
                known += suite.units
        require_matches(self.options.units, known)

    def _split_by_time(
        self, whole: Unit, units: Mapping[Unit, CollectedUnit], lanes: int
    ) -> dict[Unit, CollectedUnit]:
        shard = self.options.shard
        # A machine's own durations would have each shard divide a file in its own way.
        blind = shard and not self.options.timings
        if blind or self.options.picks_tests or self.runs_in_part(whole):
            return dict(units)
        if shard:
            lanes = split_by_time.LANES_A_SHARD * shard.count
        return split_by_time.divide(whole, units, self.selection.timings, lanes)
