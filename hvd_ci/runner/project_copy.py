"""A copy of the project to build in, so that a build neither litters it nor finds old products."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

from hvd_ci.recipe.ignored import Ignored

# Larger files are linked: a build only reads them, and they may be data sets.
_LARGEST_COPIED = 2**20
_NEVER_COPIED = re.compile(r"\.git|__pycache__|.*\.egg-info|\.eggs|\.tox|\.nox|_skbuild")
# What setuptools leaves in build/, and would put into the next wheel.
_STALE_IN_BUILD = re.compile(r"(lib|temp|bdist|scripts)([.-].*)?")
# The marks of a folder that a tool has made: an environment, a cache or a build tree.
_MADE = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt", "meson-info")


@dataclass(frozen=True)
class ProjectCopy:
    folder: Path
    # The outermost folder of the copy, which has the .git if there is one.
    top: Path
    # The originals that the copy leads to.
    needs: tuple[Path, ...]
    # A .git_archival.txt for a cell that has no git. Empty if there is no commit.
    archival: str = ""


def copy_project(
    project: Path, root: Path, into: Path, linked: Collection[Path], to_ship: bool = False
) -> ProjectCopy:
    """Besides `linked`, all that surrounds the project in its repository or `root` is linked.

    A wheel that is `to_ship` gets no file that git ignores.
    """
    repository = ask_git(project, "rev-parse", "--show-toplevel")
    top = Path(repository) if repository else root if root in project.parents else project
    copy = into / (top.name or "project")
    folder = copy / project.relative_to(top)
    is_ignored = Ignored(project, root) if to_ship else lambda _: False
    _copy(project, folder, linked, is_ignored)
    for level in project.relative_to(top).parents:
        for entry in (top / level).iterdir():
            if entry.name != ".git" and not (copy / level / entry.name).exists():
                (copy / level / entry.name).symlink_to(entry)
    if not repository:
        return ProjectCopy(folder, copy, (top,))
    return ProjectCopy(folder, copy, (top, _share_history(top, copy)), _archival(top))


def _copy(
    source: Path,
    target: Path,
    linked: Collection[Path],
    is_ignored: Callable[[Path], bool],
    in_build: bool = False,
) -> None:
    target.mkdir(parents=True)
    for entry in filterfalse(is_ignored, source.iterdir()):
        copy = target / entry.name
        if _NEVER_COPIED.fullmatch(entry.name) or (
            in_build and _STALE_IN_BUILD.fullmatch(entry.name) and entry.is_dir()
        ):
            continue
        # A running suite's files come and go, and a build that needs an unreadable one says so.
        with suppress(FileNotFoundError, PermissionError):
            if entry.is_symlink():
                copy.symlink_to(entry.readlink())
            elif entry in linked:
                copy.symlink_to(entry)
            elif entry.is_dir():
                if not is_made_by_a_tool(entry):
                    is_build = entry.name == "build" and not (entry / "__init__.py").exists()
                    _copy(entry, copy, linked, is_ignored, is_build)
            elif entry.is_file() and _may_be_data(entry):
                copy.symlink_to(entry)
            elif entry.is_file():
                shutil.copy2(entry, copy)


def is_made_by_a_tool(folder: Path) -> bool:
    return any((folder / mark).exists() for mark in _MADE)


def _may_be_data(file: Path) -> bool:
    """A build writes over what an earlier one compiled in place, so that is never linked."""
    compiled = file.suffix in (".so", ".a", ".o", ".c", ".cc", ".cpp", ".h", ".py")
    return not compiled and file.stat().st_size > _LARGEST_COPIED


def ask_git(folder: Path, *arguments: str, given: str = "") -> str:
    """Empty where there is no git, no repository or no answer."""
    env = {name: value for name, value in os.environ.items() if not _is_location(name)}
    with suppress(OSError, subprocess.CalledProcessError):
        ran = subprocess.run(
            ["git", *arguments], cwd=folder, env=env, input=os.fsencode(given),
            capture_output=True, check=True,
        )  # fmt: skip
        return os.fsdecode(ran.stdout).removesuffix("\n")
    return ""


def _is_location(variable: str) -> bool:
    """A git hook has these, which would turn a command in the copy on the original."""
    return variable in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def _share_history(top: Path, copy: Path) -> Path:
    """Make the copy a worktree that the repository does not know of, for versions from tags."""
    own = Path(ask_git(top, "rev-parse", "--absolute-git-dir"))
    common = (top / ask_git(top, "rev-parse", "--git-common-dir")).resolve()
    (copy / ".git").mkdir()
    (copy / ".git/commondir").write_bytes(os.fsencode(common))
    for file in (own / "HEAD", own / "index", *own.glob("sharedindex.*")):
        with suppress(FileNotFoundError):
            shutil.copy(file, copy / ".git")
    # A link in the place of a file is no edit.
    edited = set(ask_git(top, "ls-files", "-z", "--modified").split("\0"))
    same = (
        name for name in ask_git(top, "ls-files", "-z").split("\0") if name and name not in edited
    )
    ask_git(copy, "update-index", "--assume-unchanged", "-z", "--stdin", given="\0".join(same))
    return common


def _archival(top: Path) -> str:
    commit = ask_git(top, "log", "-1", "--no-show-signature", "--format=node: %H%nnode-date: %cI")
    described = ask_git(top, "describe", "--tags", "--long", "--match", "*[0-9]*")
    return commit and f"{commit}\ndescribe-name: {described}\n"
