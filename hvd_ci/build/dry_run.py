"""What a build would do, and why. Nothing is written to images/."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from hvd_ci.build import history
from hvd_ci.build.store import Store
from hvd_ci.engines.protocol import Engine
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.recipe.prepare import prepare
from hvd_ci.recipe.steps import keys
from hvd_ci.support.errors import ExitCode, HvdCiError

_ASKED = "--rebuild was given"
_OWN_STEPS = ("hvd-ci's compile step", "patches or hvd-ci's steps")
_PACKAGE_OR_ENVIRONMENT = re.compile(r"(conda )?\S+")


@dataclass(frozen=True)
class Preview:
    name: str
    status: Literal["cached", "would-build", "failed"]
    image: str | None = None
    why: list[str] = field(default_factory=list)
    # Why, for each extension that would be compiled.
    compiles: dict[str, list[str]] = field(default_factory=dict)
    exit_code: ExitCode = ExitCode.OK


def _differences(before: keys.Inputs, after: keys.Inputs) -> list[str]:
    if any(before.get(name) != after.get(name) for name in _OWN_STEPS):
        # Another release of hvd-ci may have other names for its inputs, which is no news.
        renamed = {n for n in before.keys() ^ after if not _PACKAGE_OR_ENVIRONMENT.fullmatch(n)}
        before = {name: value for name, value in before.items() if name not in renamed}
        after = {name: value for name, value in after.items() if name not in renamed}
    return keys.explain(before, after)


def _why(inputs: keys.Inputs, known: Iterable[keys.Inputs]) -> list[str]:
    """List the differences from the most similar thing built before, whatever its name."""
    reasons = min((_differences(other, inputs) for other in known), key=len, default=None)
    if reasons is None:
        return ["nothing like it has been built here"]
    # A version that moved also changes the lock, which is not worth saying.
    return [reason for reason in reasons if "->" in reason] or reasons or ["it was removed"]


def preview(
    matrix: Matrix, cells: Sequence[Cell], engine: Engine, locked: bool, rebuild: bool = False
) -> list[Preview]:
    store = Store()
    stored = store.known_inputs()
    built = [note.inputs for note in history.notes() if note.engine == engine.name]
    planned: set[str] = set()
    previews = []
    for name, recipe in prepare(matrix, cells, locked, False, engine.inspect_python).items():
        if isinstance(recipe, HvdCiError):
            previews.append(
                Preview(name, "failed", why=[recipe.message], exit_code=recipe.exit_code)
            )
        elif not rebuild and (image := engine.find(recipe)):
            previews.append(Preview(name, "cached", image))
        else:
            compiles = {}
            for each in recipe.extensions:
                if each.key not in planned and (rebuild or not store.peek(each.key)):
                    planned.add(each.key)
                    alike = (known for known in stored if known.get("extension") == each.name)
                    compiles[each.name] = [_ASKED] if rebuild else _why(each.inputs, alike)
            why = [_ASKED] if rebuild else _why(recipe.inputs, built)
            previews.append(Preview(name, "would-build", None, why, compiles))
    return previews
