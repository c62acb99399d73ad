"""Tell hvd-ci's files in a results folder from those that a project keeps there."""

import json
import os
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hvd_ci.results import records
from hvd_ci.results.junit import MERGED
from hvd_ci.support.errors import BadInput

# Ends each page, since a project's template may leave nothing else to know it by.
PAGE_MARK = "\n<!-- Written by hvd-ci -->\n"
CELL_FILES = (records.LOCK_COPY, records.BUILD_LOG, records.CELL_FILE)
_IGNORE_HEADER = "# What hvd-ci writes here."
_HEAD_BYTES = 4096
_BEFORE_RUN = "Give --results another folder, or move that away. Nothing was changed."
# How each file starts, in every release.
_STARTS = {
    records.REPORT_JSON: r'\{\s*"version": \d+,\s*"ok": \w+,\s*"reasons": ',
    records.REPORT_JUNIT: rf'(<\?xml[^>]*>\s*)?<testsuites name="{MERGED}"',
    records.REPORT_MARKDOWN: r"\s*## (✅ Passed|❌ Failed|⚪ Nothing ran).*\n\n\| \| Total \|",
    records.REPORT_HTML: r"(?s)\s*<!doctype html>.*<title>hvd-ci: (Passed|Failed|Nothing ran)<",
    records.KEPT_BASE: r'\{"version": \d+, "whole": ',
}
_OF_A_RUN = (
    f"run-{'[0-9a-f]' * 12}*.json",
    *(f"{records.CELLS}/*/{name}" for name in CELL_FILES),
    f"{records.CELLS}/*/*/{records.UNIT_FILE}",
    f"{records.CELLS}/*/*/{records.UNIT_LOG}",
    f"{records.CELLS}/*/*/attempt-*/rank-*.xml",
    f"{records.CELLS}/*/{records.COVERAGE_PREFIX}*/",
)
_IGNORED = (
    records.GIT_IGNORE,
    records.FOLDER_LOCK,
    *_STARTS,
    *_OF_A_RUN,
    *(f"{records.UNFINISHED}/{pattern}" for pattern in _OF_A_RUN),
)


def is_own_file(path: Path) -> bool:
    """Return whether a report, or the kept base, is one that hvd-ci wrote."""
    if path.is_symlink() or not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        if re.match(_STARTS[path.name], file.read(_HEAD_BYTES).decode(errors="replace")):
            return True
        file.seek(-len(PAGE_MARK), os.SEEK_END)
        return file.read() == PAGE_MARK.encode()
    return False


def is_own_cell(folder: Path) -> bool:
    with suppress(OSError, ValueError, RecursionError):
        match json.loads((folder / records.CELL_FILE).read_bytes()):
            case {"version": int(), "name": str(), "axes": dict(), "engine": str()}:
                return True
    return False


def holds_only_results(folder: Path) -> bool:
    """Return whether a folder is a results folder with none of the project's files beside them."""
    tops = [pattern.partition("/")[0] for pattern in _IGNORED]
    with suppress(OSError):
        if (folder / records.GIT_IGNORE).read_bytes().startswith(_IGNORE_HEADER.encode()):
            return all(any(map(path.match, tops)) for path in folder.iterdir())
    return False


def own_cells(folder: Path) -> list[Path]:
    return sorted(filter(is_own_cell, (folder / records.CELLS).glob("*")))


def require_room_for_reports(folder: Path, project: Path | None, after_run: bool = False) -> None:
    """Raise if a file that is not hvd-ci's has a report's name.

    Call it before anything is written, or else with `after_run`.
    """
    paths = (folder / name for name in _STARTS)
    foreign = [path for path in paths if _holds_something(path) and not is_own_file(path)]
    taken = [path for path in foreign if not _is_unmarked_page(path, project)]
    remedy = _BEFORE_RUN
    if after_run:
        command = shlex.join(["hvd-ci", "report", str(folder), "--results", str(folder)])
        remedy = f"The run's results are kept there. Move that away, and run `{command}`."
    _refuse(folder, taken, remedy)


def require_room_for_run(folder: Path, cells: Iterable[str]) -> None:
    """Raise if something that is not hvd-ci's has a name that a run of these cells needs."""
    lock, aside = folder / records.FOLDER_LOCK, folder / records.UNFINISHED
    taken = [aside] if aside.is_symlink() else []
    if _holds_something(lock):
        taken.append(lock)
    above = (folder / records.CELLS, aside / records.CELLS)
    others = [cell for name in cells for top in above if not is_own_cell(cell := top / name)]
    taken += [p for p in (aside, *above, *others) if os.path.lexists(p) and not p.is_dir()]
    taken += filter(os.path.lexists, (cell / name for cell in others for name in CELL_FILES))
    _refuse(folder, taken, _BEFORE_RUN)


def ignore_in_git(folder: Path) -> None:
    """Write a .gitignore, unless the folder has one or is the top of a repository."""
    lines = [_IGNORE_HEADER, *(f"/{pattern}" for pattern in _IGNORED)]
    if not (folder / ".git").exists():
        with suppress(OSError), (folder / records.GIT_IGNORE).open("x", encoding="utf-8") as file:
            file.write("\n".join(lines) + "\n")


def _holds_something(path: Path) -> bool:
    """Return whether writing there would lose something. A shell's `>` makes an empty file."""
    if path.is_symlink() or not path.is_file():
        return os.path.lexists(path)
    return path.stat().st_size > 0


def _is_unmarked_page(path: Path, project: Path | None) -> bool:
    """Return whether a page is a template's output of an earlier release, which had no mark.

    The report.json of those releases has no `whole`.
    """
    report = path.with_name(records.REPORT_JSON)
    return (
        project is not None
        and (project / "templates" / f"{path.name}.j2").is_file()
        and not path.is_symlink()
        and is_own_file(report)
        and b'\n  "whole": ' not in report.read_bytes()
    )


def _refuse(folder: Path, taken: list[Path], remedy: str) -> None:
    if taken:
        names = ", ".join(str(path.relative_to(folder)) for path in taken)
        raise BadInput(
            f"cannot keep results in {folder}: hvd-ci did not write {names}, and needs the name",
            remedy,
        )
