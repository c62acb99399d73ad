"""Find a suite's `inputs`: the files that count for `--reuse` whether or not a test reads them."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from hvd_ci.matrix.model import Matrix, Suite
from hvd_ci.sources.files import list_files, pass_over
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
        for match in _matches(matrix.root.resolve(), entry):
            paths = list_files(Path(match), _is_no_input, enter=lambda _: True, on_error=pass_over)
            yield match
            yield from (str(path) for path in paths if str(path) != match and not path.is_dir())


def _is_no_input(path: Path) -> bool:
    return path.name in (".git", "__pycache__")


def _matches(root: Path, entry: str) -> list[str]:
    literal = os.path.lexists(root / entry)
    names = [entry] if literal else glob.glob(entry, root_dir=root, recursive=True)  # noqa: PTH207
    return [os.path.normpath(root / name) for name in names]
