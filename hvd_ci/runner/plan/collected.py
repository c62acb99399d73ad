"""One unit's share of a listing."""

from dataclasses import dataclass, field

from hvd_ci.runner.launch.cases import Case

# Each with its rank.
Found = list[tuple[int, Case]]


@dataclass(frozen=True)
class Listed:
    """What collecting the whole suite showed of one unit."""

    tests: list[str] = field(default_factory=list)
    # Collected, and then deselected, each with its identity.
    dropped: dict[str, str] = field(default_factory=dict)
    # Folders that cannot be collected, which a unit of their own reports.
    left_out: list[str] = field(default_factory=list)
    # Errors and skips of collecting, and the errors of listings that were retried.
    found: Found = field(default_factory=list)
    found_earlier: Found = field(default_factory=list)
    # For each rank, the identity of each test, where another process will look for it by its id.
    identities: list[dict[str, str]] = field(default_factory=list)
    # Its ids mean the same tests in every process.
    divisible: bool = True

    @property
    def troubled(self) -> bool:
        return bool(self.found_earlier) or any(case.bad for _, case in self.found)
