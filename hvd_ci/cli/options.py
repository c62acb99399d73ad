"""Options that several commands share, each declared once."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hvd_ci.support import progress

if TYPE_CHECKING:
    from hvd_ci.matrix.model import Cell, Matrix


class _LazyChoice(click.Choice[str]):
    """A choice that is looked up only when a command needs it, so that others start quickly."""

    def __init__(self, find: Callable[[], Iterable[str]]) -> None:
        self.case_sensitive = True
        self._find = find

    @property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self._find())


def _engine_names() -> list[str]:
    from hvd_ci.engines.registration import registered

    return ["auto", *registered()]


def _executor_names() -> list[str]:
    from hvd_ci.runner import executors

    return executors.names()


PATH = click.Path(path_type=Path)
FILE = click.Path(path_type=Path, dir_okay=False)
FOLDER = click.Path(path_type=Path, file_okay=False)

selectors = click.argument("selectors", nargs=-1, metavar="[SELECTOR]...")
matrix_file = click.option(
    "-f", "--file", "matrix_file", type=PATH, default="matrix.yaml", show_default=True,
    help="The matrix.",
)  # fmt: skip
suites = click.option(
    "--suite", "suites", multiple=True, metavar="NAME",
    help="Only this suite, or as NAME@4 only one of its `ranks`; repeatable.",
)  # fmt: skip
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
engine = click.option(
    "--engine", "engine_name", type=_LazyChoice(_engine_names), default="auto",
    envvar="HVD_CI_ENGINE", show_default=True,
    help="auto takes Docker where it answers, or else the host.",
)  # fmt: skip
executor = click.option(
    "--on", "executor", type=_LazyChoice(_executor_names), default="local", show_default=True,
    help="Where the suites run. Cells are built on this machine.",
)  # fmt: skip
jobs = click.option("-j", "--jobs", type=click.IntRange(min=1), help="Cores to use. [default: all]")
locked = click.option("--locked", is_flag=True, help="Fail if a lock is out of date.")


def load(path: Path, wanted: tuple[str, ...]) -> tuple[Matrix, tuple[Cell, ...]]:
    """Read the matrix, show its warnings, and select cells."""
    from hvd_ci.matrix.load import load_matrix
    from hvd_ci.matrix.select import select

    matrix = load_matrix(path)
    for warning in matrix.warnings:
        progress.warn(warning)
    return matrix, select(matrix, wanted)


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2))
