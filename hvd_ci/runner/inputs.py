"""A suite's `inputs`: the files that count for `--reuse` whether or not a test reads them."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from hvd_ci.matrix.model import Matrix, Suite
from hvd_ci.support.errors import BadInput


def require_matches(matrix: Matrix, suite: Suite) -> None:
    for at, entry in enumerate(suite.inputs):
        if not _matches(matrix.root.resolve(), entry):
            line = suite.lines.get(f"inputs.{at}") or suite.lines.get("inputs", 1)
            raise BadInput(
                f"{matrix.path.name}:{line}: the input {entry!r} of the suite {suite.name} "
                "matches nothing",
                "`inputs` are files, folders or globs, relative to the matrix file.",
            )


def files_of(matrix: Matrix, suite: Suite) -> Iterator[str]:
    for entry in suite.inputs:
        for path in _matches(matrix.root.resolve(), entry):
            yield path
            for parent, folders, files in os.walk(path):
                folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
                yield from (f"{parent}/{name}" for name in files)


def _matches(root: Path, entry: str) -> list[str]:
    literal = os.path.lexists(root / entry)
    names = [entry] if literal else glob.glob(entry, root_dir=root, recursive=True)  # noqa: PTH207
    return [os.path.normpath(root / name) for name in names]
