"""Judge each suite's coverage once, over all the shards that measured it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hvd_ci.results.records import CoverageRecord, FileCoverage


@dataclass(frozen=True)
class Coverage:
    """The coverage of one suite in one cell."""

    cell: str
    suite: str
    percent: float
    required: float
    precision: int
    # False for one shard, or a part of a suite.
    judged: bool
    error: str | None
    folder: Path

    @property
    def shown(self) -> str:
        """The percentage as coverage.py shows it, never rounded up to 100."""
        most = 100 if self.percent == 100 else 100 - 10**-self.precision
        return f"{min(self.percent, most):.{self.precision}f}%"

    @property
    def shortfall(self) -> str | None:
        """The reason why it fails the run, if it does."""
        if self.error is not None:
            return f"it could not be merged: {self.error}"
        # As in coverage.py, rounding cannot reach a required 100.
        percent = self.percent if self.required == 100 else round(self.percent, self.precision)
        if not self.judged or percent >= self.required:
            return None
        return f"{self.shown} is less than the required {self.required:g}%"


def merge_coverage(
    records: Sequence[tuple[CoverageRecord, Path]], part: bool
) -> Iterator[Coverage]:
    """Yield each suite's coverage over its shards. Nothing is judged for a `part` of a run."""
    groups = defaultdict(list)
    for record, folder in records:
        groups[record.cell, record.suite].append((record, folder))
    for (cell, suite), group in sorted(groups.items()):
        parts = [record for record, _ in group]
        yield Coverage(
            cell,
            suite,
            percent=parts[0].percent if len(parts) == 1 else _percent(parts),
            required=max(each.required for each in parts),
            precision=parts[0].precision,
            judged=not part and any(each.judged for each in parts),
            error=next((each.error for each in parts if each.error is not None), None),
            folder=group[0][1],
        )


def _percent(parts: Sequence[CoverageRecord]) -> float:
    files = defaultdict(list)
    for part in parts:
        for name, file in part.files.items():
            files[name].append(file)
    total = sum(copies[0].lines + copies[0].branches for copies in files.values())
    if not total:
        return max(part.percent for part in parts)
    return 100 * (total - sum(map(_missed_by_all, files.values()))) / total


def _missed_by_all(copies: Sequence[FileCoverage]) -> int:
    """Count the lines and branches of a file that no shard covered."""
    lines = set.intersection(*(set(copy.missing_lines) for copy in copies))
    if any(copy.missing_branches is None for copy in copies):
        return len(lines) + min(copy.missed_branches for copy in copies)
    return len(lines) + len(set.intersection(*(set(c.missing_branches or ()) for c in copies)))
