"""Make a cell that is not in the file, by changing some axes of one that is."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hvd_ci.matrix import values
from hvd_ci.matrix.document import Table, Text
from hvd_ci.matrix.expand.cells import CellMaker, axes_of, choices_in, why_impossible
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.matrix.problems import Problems, quoted, suggest
from hvd_ci.matrix.schema.matrix_format import CellSection
from hvd_ci.matrix.schema.section import ReadContext
from hvd_ci.support.errors import BadInput


def vary(matrix: Matrix, cell: Cell, changes: Mapping[str, str | None]) -> Cell:
    """Return the cell with these axes changed, and its name and rules made anew.

    `changes` spells its values as a matrix or `Cell.axes` does.
    """
    axes = axes_of(cell)
    for typed, text in changes.items():
        if (axis := matrix.catalog.axis_named(values.canonical(typed))) not in axes:
            raise BadInput(f"there is no axis {quoted(typed)}.", suggest(axis, axes))
        axes[axis] = _read(matrix, axis, text)
    maker = CellMaker(matrix.baseline, matrix.default_cuda, matrix.rules)
    # A version from `pip` gives way to the axis.
    replaced = [cell.packages[a].text for a in cell.packages if cell.packages[a].listed and axes[a]]
    plain = tuple(pair for pair in cell.requested.plain if pair[1] not in replaced)
    fields = {**vars(cell), "name": "", "requested": replace(cell.requested, plain=plain)}
    varied = maker.make(fields, axes)
    if why := why_impossible(varied):
        raise BadInput(f"{why}.")
    return varied


def _read(matrix: Matrix, axis: str, text: str | None) -> Any:
    text = text or ("auto" if axis == "as-of" else "none")
    if axis in matrix.catalog.every_kind and text.startswith(("path:", "git:")):
        # `git:REF` does not say which repository, so only the matrix's own sources are known.
        for known in (*matrix.cells, matrix.baseline):
            if known.axes[axis] == text:
                return known.value(axis)
        raise BadInput(f"no cell of the matrix has {axis} {quoted(text)}.")
    problems = Problems(matrix.path)
    section = CellSection.read(
        Table({Text(axis): Text(text)}), ReadContext(problems, matrix.catalog)
    )
    if problems.mistakes:
        raise BadInput(problems.mistakes[0][1])
    return choices_in(section)[axis][0]
