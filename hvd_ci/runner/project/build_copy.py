"""Copy the project to build in, so that a build neither litters it nor finds old products."""

import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from hvd_ci.engines.protocol import Mount
from hvd_ci.recipe.images import images_dir
from hvd_ci.results import ownership
from hvd_ci.sources.files import entries_in, is_tool_output, list_files, pass_over
from hvd_ci.sources.gitignore import folders_above
from hvd_ci.support import git
from hvd_ci.support.files import make_folder

# Larger files are linked: a build only reads them, and they may be data sets.
LARGEST_COPIED = 2**20
# An untracked folder that has more than this to copy is mounted.
_MOST_FILES, _MOST_BYTES = 1000, 2**25
# What setuptools leaves in build/, and would put into the next wheel.
_STALE_IN_BUILD = re.compile(r"(lib|temp|bdist|scripts)([.-].*)?")


@dataclass(frozen=True)
class ProjectCopy:
    folder: Path
    # The outermost folder of the copy, which has the .git if there is one.
    top: Path
    # The originals that the copy leads to. The first is that of `top`.
    needs: tuple[Path, ...]
    # The large folders, which are empty in the copy until these are mounted.
    data_sets: tuple[Mount, ...] = ()
    # A .git_archival.txt for a cell that has no git. Empty if there is no commit.
    archival: str = ""
    # `history_of` the repository, as it was copied.
    history: str = ""


def copy_project(
    project: Path,
    root: Path,
    into: Path,
    linked: Collection[Path],
    to_ship: bool = False,
    mount_data_sets: bool = False,
) -> ProjectCopy:
    """Copy the project, and link `linked` and all around it in its repository or `root`.

    A wheel that is `to_ship` gets no file that git ignores.
    """
    repository = git.ask(project, "rev-parse", "--show-toplevel")
    outermost = root if root in project.parents else project
    top = Path(repository) if repository else outermost
    copy = into / (top.name or "project")
    folder = copy / project.relative_to(top)
    archival, edits = (_archival(top), _edits(top)) if repository else ("", "")
    large = _data_sets(project, linked) if mount_data_sets else []
    _copy(project, folder, {*linked, *large}, gitignore=root if to_ship else None)
    data_sets = tuple(Mount(each, folder / each.relative_to(project)) for each in large)
    for mount in data_sets:  # A walk through the project would not enter a link.
        mount.target.unlink(missing_ok=True)
        make_folder(mount.target)
    for level in project.relative_to(top).parents:
        for entry in (top / level).iterdir():
            if entry.name != ".git" and not (copy / level / entry.name).exists():
                (copy / level / entry.name).symlink_to(entry)
    if not repository:
        return ProjectCopy(folder, copy, (top,), data_sets)
    needs = top, _share_history(top, copy)
    return ProjectCopy(folder, copy, needs, data_sets, archival, archival + edits)


def history_of(top: Path) -> str:
    """Return what a version that is taken from git can depend on."""
    return _archival(top) + _edits(top)


def _edits(top: Path) -> str:
    return git.ask(top, "--no-optional-locks", "status", "--porcelain", "-uno")


def _data_sets(project: Path, linked: Collection[Path]) -> list[Path]:
    """Find the large folders that git does not track, and that are no part of a package."""
    names = set(git.ask(project, "ls-files", "-z").split("\0"))
    tracked = {project / each for each in folders_above(names)}
    found, waiting = [], [project]
    while waiting:
        inside = entries_in(waiting.pop(), enter=lambda _: False, on_error=pass_over)
        for folder in (Path(each) for each in inside if each.is_dir(follow_symlinks=False)):
            if folder in linked or is_tool_output(folder) or _is_package(folder):
                continue
            # Backends write into build/.
            if folder in tracked or folder.name == "build" or (large := _is_large(folder)) is None:
                waiting.append(folder)
            elif large:
                found.append(folder)
    return found


def _is_package(folder: Path) -> bool:
    return os.path.lexists(folder / "__init__.py")


def _is_large(folder: Path) -> bool | None:
    """Return whether a folder is too large to copy, or None if a package turns up in it."""
    size = 0
    for count, entry in enumerate(entries_in(folder, on_error=pass_over)):
        if entry.name == "__init__.py":
            return None
        with suppress(OSError):
            size += min(entry.stat(follow_symlinks=False).st_size, LARGEST_COPIED)
        if count > _MOST_FILES or size > _MOST_BYTES:
            return True
    return False


def _copy(project: Path, folder: Path, linked: Collection[Path], gitignore: Path | None) -> None:
    def skip(path: Path) -> bool:
        # setuptools would take hvd-ci's folders for packages.
        if path.parent == project and (
            images_dir.holds_only_own(path) or ownership.holds_only_results(path)
        ):
            return True
        # The project's own folder may be named build, too.
        is_stale = path.parent != project and _is_stale(path)
        return is_stale or (path not in linked and is_tool_output(path))

    # A running suite's files come and go, and a build that needs an unreadable one says so.
    paths = list_files(
        project, skip, gitignore=gitignore, enter=lambda p: p not in linked, on_error=pass_over
    )
    folder.mkdir(parents=True)
    for path in islice(paths, 1, None):
        copy = folder / path.relative_to(project)
        with suppress(FileNotFoundError, PermissionError):
            if path.is_symlink():
                copy.symlink_to(path.readlink())
            elif path in linked or (path.is_file() and _may_be_data(path)):
                copy.symlink_to(path)
            elif path.is_dir():
                copy.mkdir()
            elif path.is_file():
                shutil.copy2(path, copy)


def _is_stale(path: Path) -> bool:
    if path.parent.name != "build" or not _STALE_IN_BUILD.fullmatch(path.name):
        return False
    return path.is_dir() and not path.with_name("__init__.py").exists()


def _may_be_data(file: Path) -> bool:
    """Return whether a file may be linked. A build writes over sources and compiled files."""
    compiled = file.suffix in (".so", ".a", ".o", ".c", ".cc", ".cpp", ".h", ".py")
    return not compiled and file.stat().st_size > LARGEST_COPIED


def _share_history(top: Path, copy: Path) -> Path:
    """Make the copy a worktree that the repository does not know of, for versions from tags."""
    own = Path(git.ask(top, "rev-parse", "--absolute-git-dir"))
    common = (top / git.ask(top, "rev-parse", "--git-common-dir")).resolve()
    (copy / ".git").mkdir()
    (copy / ".git/commondir").write_bytes(os.fsencode(common))
    for file in (own / "HEAD", own / "index", *own.glob("sharedindex.*")):
        with suppress(FileNotFoundError):
            shutil.copy(file, copy / ".git")
    # A link in the place of a file is no edit.
    edited = set(git.ask(top, "ls-files", "-z", "--modified").split("\0"))
    same = (
        name for name in git.ask(top, "ls-files", "-z").split("\0") if name and name not in edited
    )
    git.ask(copy, "update-index", "--assume-unchanged", "-z", "--stdin", stdin="\0".join(same))
    return common


def _archival(top: Path) -> str:
    commit = git.ask(top, "log", "-1", "--no-show-signature", "--format=node: %H%nnode-date: %cI")
    described = git.ask(top, "describe", "--tags", "--long", "--match", "*[0-9]*")
    return commit and f"{commit}\ndescribe-name: {described}\n"
