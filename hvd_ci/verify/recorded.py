"""Ask an image about itself, such as for the warnings of the verification in its build."""

import json
from contextlib import closing
from typing import Any

from hvd_ci.engines.protocol import CommandRunner, Launch
from hvd_ci.matrix.model import Cell
from hvd_ci.recipe.steps.expectation import may_warn
from hvd_ci.support import processes
from hvd_ci.support.files import GUEST

_SECONDS = 300


class NoAnswer(Exception):
    pass


def ask(engine: CommandRunner, image: str, program: str, *arguments: str) -> Any:
    """Run a guest program, and return the JSON that it writes to its first argument."""
    with processes.scratch() as scratch:
        answer, log = scratch / "answer.json", scratch / "log"
        argv = ("python", "-B", str(GUEST / "run.py"), program, str(answer), *arguments)
        with closing(engine.start(image, Launch(argv, writable=(scratch,)), log)) as process:
            code = process.wait(_SECONDS)
        if code == 0:
            return json.loads(answer.read_bytes())
        last_line = (
            log.read_text(errors="replace").strip().rpartition("\n")[2] or f"exit code {code}"
        )
        raise NoAnswer(last_line if code else f"no answer in {_SECONDS} s")


def warnings_of(engine: CommandRunner, image: str, cell: Cell) -> list[str]:
    """Read the warnings that are stored in an image, which a cached or pulled one has too."""
    try:
        return list(ask(engine, image, "probe.stored_warnings")) if may_warn(cell) else []
    except NoAnswer as error:
        return [f"The warnings of its verification cannot be read: {error}"]
