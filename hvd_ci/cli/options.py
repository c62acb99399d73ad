"""Options that several commands share, each declared once."""

from __future__ import annotations

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hvd_ci.support import progress

if TYPE_CHECKING:
    from hvd_ci.matrix.model import Cell, Matrix


class _EngineName(click.Choice[str]):
    """Looks for engines only when a command needs them, which `--help` and `list` do not."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @cached_property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        from hvd_ci.engines.registration import registered

        return ("auto", *registered())


selectors = click.argument("selectors", nargs=-1, metavar="[SELECTOR]...")
matrix_file = click.option(
    "-f", "--file", "matrix_file", type=click.Path(path_type=Path), default="matrix.yaml",
    show_default=True, help="The matrix.",
)  # fmt: skip
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
engine = click.option(
    "--engine", "engine_name", type=_EngineName(), default="auto",
    envvar="HVD_CI_ENGINE", show_default=True,
    help="auto takes Docker where it answers, or else the host.",
)  # fmt: skip
jobs = click.option("-j", "--jobs", type=click.IntRange(min=1), help="Cores to use. [default: all]")
locked = click.option("--locked", is_flag=True, help="Fail if images/ is out of date.")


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
