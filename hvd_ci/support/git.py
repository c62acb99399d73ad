"""Run git in a folder, whatever repository the caller's environment names."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from hvd_ci.support.errors import Unavailable

# A git hook has these. They would turn a command on the user's own repository and index.
_OF_THE_CALLER = re.compile(
    r"GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|PREFIX|NAMESPACE|\w*OBJECT_DIRECTOR\w+"
    r"|(INDEX|SHALLOW|GRAFT)_FILE|CONFIG|\w+_PATHSPECS)"
)
_REMOTE = re.compile(
    r"((?P<scheme>[\w+]+)://)?([^/]*@)?(?P<host>[\w-]+(\.[\w-]+)+)"
    r"(?(scheme)(?P<port>:\d+)?/|:/?)(?P<path>[\w.~/-]+?)(\.git)?/?"
)


class GitFailed(Unavailable):
    """git ended with an error."""


def require(reason: str) -> None:
    """Raise `Unavailable` with this reason if git is not installed."""
    if not shutil.which("git"):
        raise Unavailable(reason, "Install git.")


def run(folder: Path, *arguments: str, stdin: str = "", ok_codes: tuple[int, ...] = (0,)) -> str:
    """Return what git prints, without the last line end. Raise `GitFailed` with its error."""
    env = {name: value for name, value in os.environ.items() if not _OF_THE_CALLER.fullmatch(name)}
    done = subprocess.run(
        ["git", "-C", folder, "-c", "core.fsmonitor=false", *arguments],
        env={**env, "GIT_TERMINAL_PROMPT": "0"},
        input=os.fsencode(stdin),
        capture_output=True,
        check=False,
    )
    if done.returncode not in ok_codes:
        raise GitFailed(done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout).removesuffix("\n")


def ask(folder: Path, *arguments: str, stdin: str = "") -> str:
    """Like `run`, but return nothing where there is no git, no repository or no answer."""
    with suppress(OSError, GitFailed):
        return run(folder, *arguments, stdin=stdin)
    return ""


def origin_page(folder: Path) -> str:
    """Return the web address of the remote `origin`, with no login, or nothing."""
    if not (remote := _REMOTE.fullmatch(ask(folder, "config", "remote.origin.url"))):
        return ""
    port = remote["port"] if remote["scheme"] == "https" else None
    return f"https://{remote['host']}{port or ''}/{remote['path']}"
