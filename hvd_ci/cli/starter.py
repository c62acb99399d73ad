"""Set up a project, overwriting nothing."""

import os
from pathlib import Path

from hvd_ci.ci.workflow import FILE_NAME, starter_workflow
from hvd_ci.importer.adopt import adopt_project
from hvd_ci.support.files import write_atomically

_FILES = Path(__file__).with_name("starter_files")


def write_starter(folder: Path) -> tuple[dict[Path, bool], list[str]]:
    """Each starter file with whether it was written, and what the matrix took from the project."""
    # A new matrix.yaml would hide a matrix.yml.
    matrix = "matrix.yml" if (folder / "matrix.yml").exists() else "matrix.yaml"
    adopted = None if os.path.lexists(folder / matrix) else adopt_project(folder)
    contents = {
        matrix: adopted.text if adopted else (_FILES / "matrix.yaml").read_text(encoding="utf-8"),
        "noxfile.py": (_FILES / "noxfile.py").read_text(encoding="utf-8"),
        f".github/workflows/{FILE_NAME}": starter_workflow(),
        ".gitignore": "/results/\n/results-rerun/\n/.nox/\n",
    }
    written = {folder / name: not os.path.lexists(folder / name) for name in contents}
    for name, content in contents.items():
        if written[folder / name]:
            write_atomically(folder / name, content)
    return written, adopted.remarks if adopted else []
