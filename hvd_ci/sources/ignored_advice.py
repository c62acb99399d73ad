"""Why a build did not get a file that it misses, and that the machine has."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from hvd_ci.guest.build import tool_output
from hvd_ci.matrix.axes import Checkout
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.sources import gitignore
from hvd_ci.sources.files import is_litter, list_files
from hvd_ci.spec import env_paths
from hvd_ci.spec.compiled_packages import compiled_packages
from hvd_ci.support.errors import HvdCiError
from hvd_ci.support.files import GUEST, cache_folder

_MOST_FILES = 20_000
_ABSOLUTE = re.compile(r"(?<![\w./-])/[\w./+-]*\w")
_NO_NAME = re.compile(r"cannot import name '(\w+)' from[^']*'([\w.]+)'")


def _left_out(matrix: Matrix, cell: Cell) -> Iterator[tuple[Path, str]]:
    """Yield each ignored file of the folders that the cell builds from, with its folder."""
    sources = (package.source for package in compiled_packages(cell))
    names = [source.path for source in sources if isinstance(source, Checkout)]
    for name in (*names, *env_paths.paths_of(cell)):
        folder = matrix.root / name
        is_ignored = gitignore.Ignored(folder, matrix.root)
        with suppress(HvdCiError, OSError):
            files = filter(Path.is_file, list_files(folder, is_litter))
            for path in islice(files, _MOST_FILES):
                if path != folder and is_ignored(path):
                    yield folder, path.relative_to(folder).as_posix()


def _outside(output: str) -> list[str]:
    """List the machine's files that the output names, less those of hvd-ci and the system."""
    own = (str(cache_folder()), str(GUEST.parent), "/usr/bin/", "/usr/lib/", "/bin/", "/etc/")
    named = {path for path in _ABSOLUTE.findall(output) if not path.startswith(own)}
    return sorted(filter(os.path.isfile, named))


def advice(matrix: Matrix, cell: Cell, output: str) -> str:
    """Say why the build did not get the file that its output misses, or return nothing."""
    places = {name: folder / name for folder, name in _left_out(matrix, cell)}
    places |= {name.removeprefix("src/"): path for name, path in places.items()}
    output = _NO_NAME.sub(r"No module named \2.\1", output)
    if name := tool_output.missed_file(output, list(places)):
        shown = os.path.relpath(places[name], matrix.root)
        return f"git ignores {shown}, so no build gets it. {gitignore.REMEDY}"
    if name := tool_output.missed_file(output, [path[1:] for path in _outside(output)]):
        return (
            f"A build sees only what is in its key, and /{name} is not. Put it in the package's "
            "folder, or name its folder in a variable of `env` such as CMAKE_PREFIX_PATH, and "
            "have the build take the path from that."
        )
    return ""
