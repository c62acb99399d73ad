"""What pytest found when it collected a whole suite."""

from dataclasses import dataclass, field

from hvd_ci.runner.model import Case
from hvd_ci.runner.plan.units import Unit

# Each case with its rank.
RankedCases = list[tuple[int, Case]]


@dataclass(frozen=True)
class CollectedUnit:
    """One unit's share of a suite's collection."""

    tests: list[str] = field(default_factory=list)
    # The tests that were collected and then deselected, each with its identity.
    dropped: dict[str, str] = field(default_factory=dict)
    # Folders that cannot be collected, which a unit of their own reports.
    left_out: list[str] = field(default_factory=list)
    # The errors and skips of collecting, and the errors of collections that were retried.
    cases: RankedCases = field(default_factory=list)
    earlier_errors: RankedCases = field(default_factory=list)
    # For each rank, the identity of each test, where another process will look for it by its id.
    identities: list[dict[str, str]] = field(default_factory=list)
    # Its ids mean the same tests in every process.
    divisible: bool = True
    # The suite's conftest files, which are all that the unit needs of the other folders.
    conftests: list[str] | None = None
    # The large installed modules that it imports first, as other units do.
    imports: list[str] = field(default_factory=list)

    @property
    def had_failure(self) -> bool:
        return bool(self.earlier_errors) or any(case.bad for _, case in self.cases)


@dataclass(frozen=True)
class CollectedSuite:
    """The units into which a suite falls."""

    units: dict[Unit, CollectedUnit]
    # If pytest never finished collecting, there is one unit, which holds the error.
    complete: bool
