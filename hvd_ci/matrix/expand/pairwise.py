"""Find a small, repeatable set of rows that holds every pair of values that is still possible.

The search backtracks, so it leaves out a pair only when no allowed row holds it, and it gives up
after MAX_STEPS.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product

MAX_PAIRS = 50_000
MAX_STEPS = 2_000_000

# The rows that have, in each of these columns, one of these values.
Region = Mapping[int, frozenset[int]]
_Choice = tuple[int, int]


class CoverTooLarge(Exception):
    """There are too many pairs, or the search took too many steps."""


def cover(sizes: Sequence[int], forbidden: Sequence[Region] = ()) -> list[tuple[int, ...]]:
    """Return rows of value numbers, where column `i` has `sizes[i]` values."""
    varied = [column for column, size in enumerate(sizes) if size > 1]
    columns = list(combinations(varied, 2))
    if sum(sizes[a] * sizes[b] for a, b in columns) > MAX_PAIRS:
        raise CoverTooLarge(f"it has over {MAX_PAIRS:,} pairs")
    if not columns:
        every = product(*map(range, sizes))
        return [row for row in every if not _is_forbidden(dict(enumerate(row)), forbidden)]
    pairs = [
        ((a, x), (b, y))
        for a, b in sorted(columns, key=lambda both: -sizes[both[0]] * sizes[both[1]])
        for x, y in product(range(sizes[a]), range(sizes[b]))
    ]
    return sorted(_Search(sizes, forbidden, pairs).rows())


def _is_forbidden(row: Mapping[int, int], forbidden: Sequence[Region]) -> bool:
    return any(
        all(row.get(column) in values for column, values in region.items()) for region in forbidden
    )


class _Search:
    def __init__(
        self,
        sizes: Sequence[int],
        forbidden: Sequence[Region],
        pairs: list[tuple[_Choice, _Choice]],
    ) -> None:
        self.sizes = sizes
        self.forbidden = forbidden
        self.pairs = pairs
        self.steps = 0
        # For each choice, the choices that it has yet to share a row with.
        self.unmet: dict[_Choice, set[_Choice]] = {
            (column, value): set() for column, size in enumerate(sizes) for value in range(size)
        }
        for first, second in pairs:
            self.unmet[first].add(second)
            self.unmet[second].add(first)
        # Columns that exclusions name go first, so that a dead end is found early.
        self.order = sorted(
            range(len(sizes)), key=lambda column: -sum(column in region for region in forbidden)
        )

    def rows(self) -> Iterator[tuple[int, ...]]:
        for first, second in self.pairs:
            if second in self.unmet[first] and (row := self.complete(dict([first, second]))):
                for choice in row.items():
                    self.unmet[choice].difference_update(row.items())
                yield tuple(row[column] for column in range(len(self.sizes)))

    def complete(self, row: dict[int, int]) -> dict[int, int] | None:
        """Fill in a row with the values that meet the most new pairs, or return None."""
        self.steps += 1 + len(self.forbidden)
        if self.steps > MAX_STEPS:
            raise CoverTooLarge("its exclusions are too tangled")
        if _is_forbidden(row, self.forbidden):
            return None
        column = next((column for column in self.order if column not in row), None)
        if column is None:
            return row
        chosen = set(row.items())

        def worth(value: int) -> tuple[int, int]:
            unmet = self.unmet[column, value]
            return len(unmet & chosen), len(unmet)

        for value in sorted(range(self.sizes[column]), key=worth, reverse=True):
            if whole := self.complete({**row, column: value}):
                return whole
        return None
