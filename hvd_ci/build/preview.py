"""What a build would do, and why. Nothing is written to images/."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from hvd_ci.build import history
from hvd_ci.build.store import Store
from hvd_ci.engines.protocol import Engine
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.recipe.prepare import prepare
from hvd_ci.recipe.recipe import Extension
from hvd_ci.recipe.steps import keys
from hvd_ci.support.errors import ExitCode, HvdCiError

_ASKED = "--rebuild was given"


@dataclass(frozen=True)
class Preview:
    name: str
    status: Literal["cached", "would-build", "failed"]
    image: str | None = None
    why: list[str] = field(default_factory=list)
    # Why, for each extension that would be compiled.
    compiles: dict[str, list[str]] = field(default_factory=dict)
    exit_code: ExitCode = ExitCode.OK


def _why(inputs: keys.Inputs, known: Iterable[keys.Inputs]) -> list[str]:
    """List the differences from the most similar thing built before, whatever its name."""
    reasons = min((keys.explain(other, inputs) for other in known), key=len, default=None)
    if reasons is None:
        return ["nothing like it has been built here"]
    # A version that moved also changes the lock, which is not worth saying.
    return [reason for reason in reasons if "->" in reason] or reasons or ["it was removed"]


def _same_name(extension: Extension, inputs: keys.Inputs) -> bool:
    return inputs.get("extension") == extension.name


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
        elif rebuild:
            fresh = [extension for extension in recipe.extensions if extension.key not in planned]
            planned.update(extension.key for extension in fresh)
            compiles = {extension.name: [_ASKED] for extension in fresh}
            previews.append(Preview(name, "would-build", None, [_ASKED], compiles))
        elif image := engine.find(recipe):
            previews.append(Preview(name, "cached", image))
        else:
            missing = [
                e for e in recipe.extensions if e.key not in planned and not store.peek(e.key)
            ]
            planned.update(extension.key for extension in missing)
            compiles = {
                e.name: _why(e.inputs, (known for known in stored if _same_name(e, known)))
                for e in missing
            }
            previews.append(
                Preview(name, "would-build", None, _why(recipe.inputs, built), compiles)
            )
    return previews
