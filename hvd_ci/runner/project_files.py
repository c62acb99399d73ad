"""Which files a project has, what they hold, and whether one was touched since."""

import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from hvd_ci.results import records
from hvd_ci.runner.project_copy import ask_git, is_made_by_a_tool

# By absolute path: the status of what is there, and a link's text.
Statuses = dict[str, tuple[os.stat_result, str]]
# Of one set of files, smallest first. The rest, a data set perhaps, go by their size and times.
MOST_BYTES_READ = 2**29
_LITTER = (".git", ".hg", "__pycache__")
_A_CELLS_RECORD = re.compile(rf"(.*)/{records.CELLS}/[^/]+/{re.escape(records.CELL_FILE)}", re.S)
_IN_RESULTS = (records.CELLS, records.UNFINISHED, ".lock", *records.REPORTS)


def unignored(folder: Path) -> list[str]:
    """What git does not ignore, in submodules too. Where git has no say, all that is there."""
    tagged = ask_git(folder, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
    # A repository further up may ignore this whole folder.
    if not tagged or ask_git(folder, "check-ignore", str(folder)):
        return _without_results(list(walk(str(folder))))
    tracked: list[str] = []
    others: list[str] = []
    for entry in filter(None, tagged.split("\0")):
        path = f"{folder}/{entry[2:]}".rstrip("/")
        if entry[0] != "?" or "/__pycache__/" not in path:
            (others if entry[0] == "?" else tracked).extend(_in_submodule(path))
    return tracked + _without_results(others)


def _in_submodule(path: str) -> Iterable[str]:
    if not os.path.isdir(path) or os.path.islink(path):  # noqa: PTH112, PTH114 - thousands of them
        return [path]
    return unignored(Path(path)) if os.path.lexists(f"{path}/.git") else walk(path)


def walk(path: str, everything: bool = False) -> Iterator[str]:
    """Links are not followed. With `everything`, folders count too, and what tools have made."""
    try:
        with os.scandir(path) as listing:
            entries = list(listing)
    except OSError:
        yield path
        return
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        if not everything and (entry.name in _LITTER or (is_folder and _is_made(entry.path))):
            continue
        if everything or not is_folder:
            yield entry.path
        if is_folder:
            yield from walk(entry.path, everything)


def _is_made(folder: str) -> bool:
    with suppress(OSError):
        return is_made_by_a_tool(Path(folder))
    return False


def _without_results(paths: list[str]) -> list[str]:
    folders = {found[1] for path in paths if (found := _A_CELLS_RECORD.fullmatch(path))}
    return [path for path in paths if not any(is_result(path, each) for each in folders)]


def is_result(path: str, results: str) -> bool:
    """A results folder may hold a user's files too."""
    if not path.startswith(f"{results}/"):
        return False
    name = path[len(results) + 1 :].partition("/")[0]
    return name in _IN_RESULTS or bool(records.RUN_FILE.fullmatch(name))


def statuses(paths: Iterable[str], above: Collection[str] = ()) -> Statuses:
    """Of those that exist. A link counts with what it leads to, unless that is a circle."""
    found: Statuses = {}
    for path in paths:
        with suppress(OSError):
            status = os.lstat(path)
            found[path] = status, ""
            if stat.S_ISLNK(status.st_mode):
                found[path] = status, os.readlink(path)  # noqa: PTH115 - Path would tidy the text
                found[path] = os.stat(path), found[path][1]  # noqa: PTH116
                real = os.path.realpath(path)
                is_circle = real in above or Path(
                    os.path.realpath(Path(path).parent)
                ).is_relative_to(real)
                if stat.S_ISDIR(found[path][0].st_mode) and not is_circle:
                    found |= statuses(walk(path), (*above, real))
    return found


def first_touched(before: Statuses, now: Statuses) -> str | None:
    """Also one that was changed and then put back."""
    differing = (
        path
        for path in before.keys() & now.keys()
        if (_stamp(before[path][0]), before[path][1]) != (_stamp(now[path][0]), now[path][1])
    )
    return min([*differing, *(before.keys() ^ now.keys())], default=None)


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    if not stat.S_ISREG(status.st_mode):
        return (stat.S_IFMT(status.st_mode),)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Contents:
    """Reads a file once, for as long as it stays untouched."""

    def __init__(self) -> None:
        self._digests: dict[tuple[int, ...], str] = {}

    def digest(self, files: Mapping[str, tuple[os.stat_result, str]], top: Path) -> str:
        """It is the same wherever `top` is."""
        rows, size, prefix = [], 0, f"{top}/"
        for path in sorted(files, key=lambda path: (files[path][0].st_size, path)):
            status, link = files[path]
            content = str(stat.S_IFMT(status.st_mode))
            if stat.S_ISREG(status.st_mode):
                size += status.st_size
                too_much = size > MOST_BYTES_READ
                content = str(_stamp(status)[2:]) if too_much else self._read(path, status)
                # As in git: the other bits follow each machine's umask.
                content += " executable" * bool(status.st_mode & stat.S_IXUSR)
            name = path[len(prefix) :] if path.startswith(prefix) else os.path.relpath(path, top)
            rows.append((name, link, content))
        return hashlib.sha256(ascii(sorted(rows)).encode()).hexdigest()

    def _read(self, path: str, status: os.stat_result) -> str:
        stamp = _stamp(status)
        if stamp not in self._digests:
            digest = hashlib.sha256()
            try:
                with open(path, "rb") as file:  # noqa: PTH123
                    while block := file.read(2**20):
                        digest.update(block)
            except OSError:  # A suite with `root` may still read it.
                return str(stamp)
            self._digests[stamp] = digest.hexdigest()
        return self._digests[stamp]
