"""The table and the JSON that `list` prints."""

from collections.abc import Iterator, Sequence

from hvd_ci.matrix.expand.rules import note
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.matrix.select import suites_for


def as_json(matrix: Matrix, cells: Sequence[Cell]) -> list[dict[str, object]]:
    notes = {rule: note(rule) for rule in {rule for cell in cells for rule in cell.rules}}
    return [
        {
            "name": cell.name,
            **cell.axes,
            "tags": cell.tags,
            "allow-failure": cell.allow_failure,
            "suites": [suite.id for suite in suites_for(matrix, cell)],
            "refused": cell.refused,
            "notes": [notes[rule] for rule in cell.rules],
        }
        for cell in cells
    ]


def as_text(matrix: Matrix, cells: Sequence[Cell], *, wide: bool = False) -> Iterator[str]:
    """Yield a row for each cell, then the rules that the rows number, then what was excluded."""
    rules = dict.fromkeys(rule for cell in cells for rule in cell.rules)
    numbers = {rule: str(number) for number, rule in enumerate(rules, 1)}
    axes = [cell.axes for cell in cells]
    columns = {"name": [cell.name for cell in cells]}
    # The name has all of these but the distribution and local part, which --wide shows.
    named = [axis for axis, kind in matrix.catalog.kinds.items() if kind.always_named]
    named += ["device", "controller", "python"]
    for axis in matrix.catalog.axes:
        column = [each[axis] or "" for each in axes]
        if wide or (axis not in named and len(set(column)) > 1):
            columns[axis] = column
    columns["tags"] = [",".join(cell.tags) for cell in cells]
    columns["notes"] = [
        " ".join([*_flags(cell), *(numbers[rule] for rule in cell.rules)]) for cell in cells
    ]
    filled = [[title.upper(), *column] for title, column in columns.items() if any(column)]
    widths = [max(map(len, column)) for column in filled]
    for row in zip(*filled, strict=True):
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    if rules:
        yield ""
        yield from (f"{numbers[rule]:>2}  {note(rule)}" for rule in rules)
    if matrix.excluded and len(cells) == len(matrix.cells):
        yield ""
        yield from (f"excluded {name}: {reason}" for name, reason in matrix.excluded.items())
    yield ""
    noun = "cell" if len(matrix.cells) == 1 else "cells"
    yield f"{len(cells)} of {len(matrix.cells)} {noun}"


def _flags(cell: Cell) -> list[str]:
    flags = {"refused": cell.refused, "allow-failure": cell.allow_failure}
    return [name for name, is_set in flags.items() if is_set]
