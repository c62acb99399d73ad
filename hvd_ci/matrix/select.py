"""Choose cells by selector, and suites for a cell."""

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase

from hvd_ci import packages
from hvd_ci.matrix.axes import HOSTS_SUITE, Condition, Launcher
from hvd_ci.matrix.conditions import matches
from hvd_ci.matrix.model import Catalog, Cell, Matrix, Suite
from hvd_ci.matrix.patterns import read_pattern
from hvd_ci.matrix.problems import quoted, suggest
from hvd_ci.matrix.values import canonical
from hvd_ci.support.errors import BadInput

_COMPARISON = re.compile(r"([\w.-]+)\s*(?:=(?!=)|(?=[<>=]|[!~]=))(.*)", re.DOTALL)


def select(matrix: Matrix, selectors: Iterable[str] = ()) -> tuple[Cell, ...]:
    """Return the cells that any selector matches, in order. No selector means all."""
    chosen: set[str] = set()
    unmatched = []
    for selector in selectors:
        # A comma before an operator continues a range, as in torch>=2,<2.2.
        tests = [
            _predicate(matrix.catalog, term.strip())
            for term in re.split(r",(?!\s*[<>=!~])", selector)
        ]
        names = {cell.name for cell in matrix.cells if all(test(cell) for test in tests)}
        if not names:
            unmatched.append(
                f"no cell matches {quoted(selector)}. {_why_no_match(matrix, selector)}"
            )
        chosen |= names
    if unmatched:
        raise BadInput("\n".join(unmatched), "`hvd-ci list` shows every cell.")
    return tuple(cell for cell in matrix.cells if not chosen or cell.name in chosen)


def select_one(matrix: Matrix, selector: str | None) -> Cell:
    """Return the one cell that a selector matches, or that the matrix has."""
    cells = select(matrix, () if selector is None else (selector,))
    if len(cells) > 1:
        names = "\n".join(f"  {cell.name}" for cell in cells[:10])
        source = "the matrix has" if selector is None else f"{quoted(selector)} selects"
        raise BadInput(
            f"{source} {len(cells)} cells, and this command takes one",
            f"Name one; `hvd-ci list` shows every cell.\n{names}",
        )
    return cells[0]


def suites_for(matrix: Matrix, cell: Cell, names: Iterable[str] = ()) -> tuple[Suite, ...]:
    """Return the named suites that apply to the cell. No name means all."""
    wanted = tuple(names)
    known = list(dict.fromkeys(word for suite in matrix.suites for word in (suite.name, suite.id)))
    for name in wanted:
        if name not in known:
            raise BadInput(f"there is no suite {quoted(name)}.", suggest(name, known))
    return tuple(
        suite for suite in matrix.suites if suite.is_among(wanted) and _applies(suite, cell)
    )


def _applies(suite: Suite, cell: Cell) -> bool:
    return matches(cell, suite.when) and not any(matches(cell, each) for each in suite.unless)


def spans_hosts(matrix: Matrix, cell: Cell) -> bool:
    """Return whether a suite of the cell runs on several hosts, so that its image needs ssh."""
    return any(each.hosts > 1 and launchers_for(cell, each) for each in suites_for(matrix, cell))


def launchers_for(cell: Cell, suite: Suite) -> list[Launcher]:
    return [each for each in cell.launchers if not suite.launchers or each in suite.launchers]


def builtin_tests(cell: Cell, suite: Suite, launcher: Launcher) -> list[str]:
    """Return the packages whose built-in tests the suite runs in the cell, under this launcher."""
    kinds = cell.kinds
    wanted = {axis: kinds[axis].tests for axis in suite.builtin if axis in kinds}
    if suite.hosts > 1:
        wanted = {axis: wanted[axis] for axis in packages.with_collectives() if axis in wanted}
    if not cell.horovod:
        wanted = {axis: tests for axis, tests in wanted.items() if tests and tests.without_horovod}
    only = {axis: tests.controllers for axis, tests in wanted.items() if tests}
    return [axis for axis in wanted if not only.get(axis) or launcher in only[axis]]


def single_host_packages(suite: Suite, cells: Sequence[Cell]) -> list[str]:
    """Return the packages of these cells whose built-in tests the suite's `hosts` rule out."""
    if suite.hosts == 1:
        return []
    unable = {*suite.builtin} - {*packages.with_collectives()}
    present = {axis for cell in cells if _applies(suite, cell) for axis in cell.packages}
    return sorted(unable & present)


def why_idle(suite: Suite, cells: Sequence[Cell]) -> str | None:
    """Return why the suite can run in none of these cells, or None if it can run."""
    if not any(matches(cell, suite.when) for cell in cells):
        return "its `when` matches no cell"
    wanted = [cell for cell in cells if _applies(suite, cell)]
    if not wanted:
        return "its `unless` leaves no cell"
    launched = [cell for cell in wanted if launchers_for(cell, suite)]
    if not launched:
        return f"it needs the controller {' or '.join(suite.launchers)}"
    if HOSTS_SUITE in suite.builtin:
        return None
    if suite.builtin and not any(axis in c.packages for c in launched for axis in suite.builtin):
        return f"it needs {' or '.join(suite.builtin)}"
    tests = (builtin_tests(c, suite, each) for c in launched for each in launchers_for(c, suite))
    if suite.builtin and not any(tests):
        if single_host_packages(suite, launched):
            return "its tests need all ranks on one host"
        some = any(cell.horovod for cell in launched)
        return f"its tests need {'another controller' if some else 'Horovod'}"
    return None


def _predicate(catalog: Catalog, term: str) -> Callable[[Cell], bool]:
    """Return a test of cells for one term of a selector: a name, a tag or AXIS=PATTERN."""
    comparison = _COMPARISON.fullmatch(term)
    if not comparison:
        return lambda cell: any(fnmatchcase(word, term) for word in (cell.name, *cell.tags))
    axis = catalog.axis_named(canonical(comparison[1]))
    axis = "tags" if axis == "tag" else axis
    if axis not in (*catalog.axes, "tags"):
        raise BadInput(f"there is no axis {quoted(comparison[1])}.", suggest(axis, catalog.axes))
    if not comparison[2]:
        raise BadInput(f"the selector {quoted(term)} has no value.", f"Try {axis}=any.")
    try:
        condition = Condition(((axis, (read_pattern(catalog, axis, comparison[2]),)),))
    except ValueError as error:
        raise BadInput(f"in the selector {quoted(term)}: {error}") from None
    return lambda cell: matches(cell, condition)


def _why_no_match(matrix: Matrix, selector: str) -> str:
    for name, reason in matrix.excluded.items():
        if fnmatchcase(name, selector):
            return f"{name} is excluded: {reason}"
    if "," in selector:
        return "A comma means `and`; for `or`, put a space between selectors."
    comparison = _COMPARISON.fullmatch(selector)
    axis = matrix.catalog.axis_named(canonical(comparison[1])) if comparison else ""
    if axis in matrix.catalog.axes:
        present = dict.fromkeys(cell.axes[axis] or "none" for cell in matrix.cells)
        return f"The cells have {axis} {', '.join(list(present)[:30])}."
    tags = dict.fromkeys(tag for cell in matrix.cells for tag in cell.tags)
    return suggest(selector, [*tags, *(cell.name for cell in matrix.cells[:1000])])
