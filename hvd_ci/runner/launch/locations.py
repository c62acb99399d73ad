"""Find the file and line of the project at which a test failed."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hvd_ci.runner.model import Case, Frame
from hvd_ci.support.files import GUEST, cache_folder

_THREAD = re.compile(r"^(?=(?:Current thread|Thread) 0x)", re.MULTILINE)
# faulthandler's, with the innermost first.
_DUMPED = re.compile(r'File "(.+)", line (\d{1,9}) in ')
# Python's and pytest's, with the innermost last.
_RAISED = re.compile(r'File "(.+)", line (\d{1,9})(?:,|$)|^(\S.*):(\d{1,9}): in ', re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U(000[0-9a-f]{5}))")


def frames_in(output: str) -> list[Frame]:
    """Return the frames that a process printed as it ended, from the innermost."""
    threads = _THREAD.split(output)[::-1]  # The main thread is dumped last.
    threads.sort(key=lambda text: not text.startswith("Current"))
    dumped = [(_unescaped(m[1]), int(m[2])) for text in threads for m in _DUMPED.finditer(text)]
    return dumped or [(m[1] or m[3], int(m[2] or m[4])) for m in _RAISED.finditer(output)][::-1]


def _unescaped(path: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1] or match[2] or match[3], 16)), path)


def in_sources(frames: Iterable[Frame], sources: Mapping[str, str]) -> tuple[Frame, ...]:
    """Put the source of each installed file in its place. `sources` is by installed path."""

    def source_of(file: str) -> str:
        tops = (top for top in sources if f"{file}/".startswith(f"{top}/"))
        return next((sources[top] + file.removeprefix(top) for top in tops), file)

    return tuple((source_of(file), line) for file, line in frames)


def located(case: Case, workdir: Path, folders: Sequence[Path], repository: Path) -> Case:
    """Return the case with the first of its frames that is a file of the project's `folders`."""
    for file, line in case.frames:
        path = Path(os.path.normpath(workdir / file))
        inside = [folder for folder in folders if path.is_relative_to(folder)]
        if inside and not _is_foreign(path, inside[0]) and os.path.isfile(path):  # noqa: PTH113
            return replace(case, file=os.path.relpath(path, repository), line=line or None)
    return case


def _is_foreign(path: Path, folder: Path) -> bool:
    """Return whether a file is of an environment or of hvd-ci, which may lie in a project."""
    ours = (each for each in (GUEST, cache_folder()) if each.is_relative_to(folder))
    return "site-packages" in path.relative_to(folder).parts or any(map(path.is_relative_to, ours))
