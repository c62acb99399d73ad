"""The interface of an export format.

A format is a module or package `hvd_ci.export.FORMAT` with this function:

    def exporter(matrix: Matrix, engine: Engine, destination: str) -> Exporter

It is called before anything is built, and raises for a destination or engine that cannot serve.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from hvd_ci.engines.log import BuildLog
    from hvd_ci.engines.protocol import Engine
    from hvd_ci.matrix.model import Cell, Matrix
    from hvd_ci.recipe.recipe import Recipe
    from hvd_ci.support.errors import HvdCiError

FORMATS = ("wheel", "image", "sif")


class Exporter(Protocol):
    def export(self, recipe: Recipe, image: str, log: BuildLog) -> list[str]:
        """Hand over one verified cell, and return the path or reference of each artifact.

        Cells come one at a time, on the main thread, so Ctrl-C arrives as KeyboardInterrupt.
        An HvdCiError or OSError fails this cell alone. `log.say` shows a step.
        """


@runtime_checkable
class Selective(Protocol):
    """An exporter that can tell, before a cell is built, that it has nothing to hand over."""

    def refusal(self, cell: Cell) -> HvdCiError | None: ...


def exporter_for(name: str, matrix: Matrix, engine: Engine, destination: str) -> Exporter:
    module = importlib.import_module(f"hvd_ci.export.{name}")
    exporter: Exporter = module.exporter(matrix, engine, destination)
    return exporter
