"""Find the folders that a run's suites are given, and what in them is hvd-ci's own."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from hvd_ci.matrix.axes import Checkout
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.results import records
from hvd_ci.runner.plan.targets import workdir_of
from hvd_ci.runner.plan.units import Unit
from hvd_ci.spec.compiled_packages import other_packages
from hvd_ci.support import git
from hvd_ci.support.files import cache_folder


@dataclass(frozen=True)
class ProjectFiles:
    # None lies inside another.
    folders: tuple[Path, ...]
    # Matches the paths in them that are results or cache. They change with every run.
    ours: re.Pattern[str]
    # The top of the project's repository, or else the matrix's folder.
    repository: Path


def project_files(matrix: Matrix, units: Iterable[Unit], *results: Path) -> ProjectFiles:
    root = matrix.root.resolve()
    folders = [_repository(root)]
    for unit in units:
        if not unit.suite.builtin:
            folders += [*folders_of(matrix, unit), *sources_of(matrix, unit.cell).values()]
    earlier = (run.parent for run in root.glob("*/run-*") if records.RUN_FILE.fullmatch(run.name))
    ours = [
        _pattern_of_results(each)
        for each in sorted({*(each.resolve() for each in results), *earlier})
    ]
    if not root.is_relative_to(cache_folder()):
        ours.append(f"{re.escape(str(cache_folder()))}(/|$)")
    pattern = re.compile("|".join(ours) or "$^", re.DOTALL)
    return ProjectFiles(outermost(folders), pattern, folders[0])


def folders_of(matrix: Matrix, unit: Unit) -> list[Path]:
    """Return the unit's working folder, and the folders of the tests that it names."""
    workdir = workdir_of(matrix, unit.suite)
    named = (*(path.partition("::")[0] for path in unit.targets.paths), unit.file)
    places = ((workdir / name).resolve() for name in named)
    return [workdir, *(each if each.is_dir() else each.parent for each in places if each.exists())]


def sources_of(matrix: Matrix, cell: Cell) -> dict[str, Path]:
    """Return the folder of each package that is compiled from one, by its distribution."""
    return {
        each.distribution: (matrix.root / each.source.path).resolve()
        for each in other_packages(cell)
        if isinstance(each.source, Checkout)
    }


def outermost(folders: Iterable[Path]) -> tuple[Path, ...]:
    distinct = dict.fromkeys(folders)
    return tuple(each for each in distinct if not any(up in distinct for up in each.parents))


def _repository(root: Path) -> Path:
    """Return the top of the project's git repository, or else `root`.

    One that ignores the project, or holds a user's whole home, is not the project's.
    """
    top = git.ask(root, "rev-parse", "--show-toplevel")
    if not top or Path(top) == Path.home().resolve() or git.ask(root, "check-ignore", str(root)):
        return root
    return Path(top)


def _pattern_of_results(folder: Path) -> str:
    """Return a pattern for hvd-ci's files in a results folder, where a user's may lie too."""
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
    alone = all(re.fullmatch(records.OWN_NAMES, name) for name in names)
    the_folder_itself = "|$" if alone else ""
    return f"{re.escape(str(folder))}(/{records.OWN_NAMES}(/|$){the_folder_itself})"
