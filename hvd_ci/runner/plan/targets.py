"""Resolve a suite's `pytest` entries to paths. Which tests they hold is for pytest to say."""

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path

from hvd_ci.matrix.model import Matrix, Suite
from hvd_ci.sources.files import entries_in, is_environment, pass_over
from hvd_ci.support.errors import BadInput

_NEVER_GLOBBED = ("conftest.py", "__pycache__")
_TEST_FILE = re.compile(r"(test_.*|.*_test)\.py", re.DOTALL)


@dataclass(frozen=True)
class Targets:
    # Files, folders and test ids, relative to the suite's folder.
    paths: tuple[str, ...] = ()
    # Those of them that only a glob named.
    globbed: tuple[str, ...] = ()
    # The one file that all of them are in, if there is one.
    only_file: str = ""
    # A guess, by the usual names. It weighs and names units, and never decides what runs.
    likely_files: tuple[str, ...] = ()


def workdir_of(matrix: Matrix, suite: Suite) -> Path:
    return (matrix.root / suite.workdir).resolve()


def find_targets(matrix: Matrix, suite: Suite) -> Targets:
    workdir = workdir_of(matrix, suite)
    where = f"{matrix.path}: suite {suite.name!r}"
    if not workdir.is_dir():
        raise BadInput(
            f"{where}: there is no folder {suite.workdir!r}",
            "`workdir` is relative to the matrix file.",
        )
    named: dict[str, bool] = {}
    for entry in suite.pytest:
        pattern, separator, test = entry.partition("::")
        literal = (workdir / pattern).exists()
        names = [pattern] if literal else _matches(workdir, pattern)
        if not names:
            raise BadInput(
                f"{where}: {pattern!r} matches nothing in {workdir}",
                "Paths in `pytest` are relative to the suite's `workdir`.",
            )
        for name in names:
            target = os.path.relpath(workdir / name, workdir) + separator + test
            named[target] = literal or named.get(target, False)
    places = list(dict.fromkeys(target.partition("::")[0] for target in named))
    return Targets(
        # Some pytests run only the narrower of two arguments that overlap.
        paths=tuple(target for target in named if not _inside_another(target, named)),
        globbed=tuple(target for target, literal in named.items() if not literal),
        only_file=places[0] if len(places) == 1 and (workdir / places[0]).is_file() else "",
        likely_files=tuple(
            os.path.relpath(file, workdir)
            for place in places
            for file in likely_test_files(workdir / place)
        ),
    )


def _matches(workdir: Path, pattern: str) -> list[str]:
    names = glob.glob(pattern, root_dir=workdir, recursive=True)  # noqa: PTH207
    return sorted(name for name in names if _may_hold_tests(workdir, Path(name)))


def _may_hold_tests(workdir: Path, path: Path) -> bool:
    if path.name == "__init__.py":
        # Given one with no test of its own, pytest before 8 runs another file of its package.
        return bool(re.search(rb">>>|def test|class Test", (workdir / path).read_bytes()))
    return not set(path.parts) & set(_NEVER_GLOBBED)


def _inside_another(target: str, named: dict[str, bool]) -> bool:
    file, separator, _ = target.partition("::")
    return bool(separator) and file in named


def likely_test_files(target: Path) -> list[Path]:
    """Guess the test files, to weigh a suite before pytest has collected it."""

    def enter(folder: os.DirEntry[str]) -> bool:
        is_passed_over = folder.name.startswith(".") or folder.name in ("build", "dist")
        return not (is_passed_over or is_environment(Path(folder)))

    if target.is_file():
        return [target]
    named = (it for it in entries_in(target, enter, pass_over) if _TEST_FILE.fullmatch(it.name))
    return sorted(Path(entry) for entry in named if os.path.isfile(entry))  # noqa: PTH113
