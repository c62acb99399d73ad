"""A row for each cell, redrawn in place on a terminal."""

from collections import Counter

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from hvd_ci.support.progress.plain import Display, Row
from hvd_ci.support.text import one_line, printable

# In the order in which rows are kept when not all of them fit.
_STYLES = {"running": "cyan", "failed": "bold red", "waiting": "dim", "done": "green"}
# The terminal echoes ^C after the last row, which must not wrap.
_MARGIN = 3


class LiveRows(Display):
    tick_seconds = 0.25

    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True)
        # Redirecting would send standard output, which may be JSON, to standard error.
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)

    def open(self) -> None:
        self._live.start()

    def show(self, text: str, style: str = "") -> None:
        first, newline, rest = printable(text).partition("\n")
        self._console.print(Text.assemble((first, style), newline, rest), soft_wrap=True)

    def step(self, row: Row, line: str, failed: bool) -> None:
        if failed:
            self.show(line, "red")

    def tick(self) -> None:
        self._live.update(self._frame(), refresh=True)

    def close(self) -> None:
        try:
            self._live.update(self._frame(running="stopped"))
        finally:
            self._live.stop()

    def _frame(self, running: str = "running") -> Group:
        width, height = self._console.size
        width = max(1, width - _MARGIN)
        rows, hidden = _fitting(list(self.rows.values()), max(2, height - 2))
        # The step gives way first, but keeps a part of the line.
        counts = max((len(row.counts) for row in rows), default=0)
        names = max((len(row.cell) for row in rows), default=0)
        names = min(names, max(12, (width - 16 - counts) * 3 // 5))
        lines = []
        for row in rows:
            state = _state(row)
            label = (f"{running if state == 'running' else state:7}", _STYLES[state])
            columns = f" {_abridged(row.cell, names):{names}} {row.time:>6}  "
            columns += f"{row.counts:{counts}}  " if counts else ""
            lines.append(Text.assemble(label, columns, one_line(row.step.partition("\n")[0])))
        if hidden:
            states = Counter(map(_state, hidden))
            more = ", ".join(f"{states[state]} {state}" for state in _STYLES if states[state])
            lines.append(Text(f"and {len(hidden)} more: {more}".replace("running", running), "dim"))
        for line in lines:
            line.truncate(
                width, overflow="crop" if self._console.options.ascii_only else "ellipsis"
            )
        return Group(*lines)


def _state(row: Row) -> str:
    if row.ended:
        return "failed" if row.failed else "done"
    return "running" if row.started else "waiting"


def _fitting(rows: list[Row], room: int) -> tuple[list[Row], list[Row]]:
    """Split the rows into those to show, in their own order, and the rest, which share a line."""
    if len(rows) <= room:
        return rows, []
    ranked = sorted(rows, key=lambda row: list(_STYLES).index(_state(row)))
    kept = {row.cell for row in ranked[: room - 1]}
    return [row for row in rows if row.cell in kept], ranked[room - 1 :]


def _abridged(name: str, width: int) -> str:
    """Cut the middle out of a name. Cells' names begin alike, so more of the end is kept."""
    name, head = one_line(name), width // 3
    return name if len(name) <= width else f"{name[:head]}..{name[head + 2 - width :]}"
