"""The project itself, in a cell that has its dependencies.

    harness.project build WHEELS COPY TOP ARCHIVAL      build one project's wheel from a copy of it
    harness.project install WHEELS SOURCES MARK COMMAND...   install those, and become the command

SOURCES is JSON: the folder of each distribution that comes from one. In the folder MARK, a file
stays if the installation fails. WHEELS and MARK may be empty.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .beside import reconcile
from .processes import restore_signals
from .startup.sitecustomize import PROJECT_VARIABLE

_OFFLINE = ("--no-index", "--no-deps")


def main(arguments: list[str]) -> int:
    if arguments[0] == "build":
        wheels, copy, top, archival = arguments[1:]
        _version_without_git(Path(top), archival)
        return _build(wheels, copy)
    wheels, sources, mark, *command = arguments[1:]
    code = _install(wheels, mark) if wheels else 0
    if code:
        return code
    reconcile(json.loads(sources))
    restore_signals()
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"error: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127


def _pip(wheels: str, *arguments: str, **variables: str) -> int:
    """Away from the project, which might shadow a module, and from the machine's settings."""
    hidden = ("PYTHONPATH", PROJECT_VARIABLE)
    env = {k: v for k, v in os.environ.items() if k not in hidden and not k.startswith("PIP_")}
    env.update(variables, PIP_CONFIG_FILE=os.devnull, PIP_ROOT_USER_ACTION="ignore")
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
    return subprocess.call([*pip, *arguments], env=env, cwd=wheels, stdin=subprocess.DEVNULL)


def _version_without_git(top: Path, archival: str) -> None:
    """setuptools-scm and hatch-vcs then read the version as they do in a `git archive`."""
    if archival and not shutil.which("git"):
        shutil.rmtree(top / ".git")
        note = top / ".git_archival.txt"
        if os.path.lexists(note):
            note.unlink()
        note.write_text(archival, "utf-8")


def _build(wheels: str, copy: str) -> int:
    backend = Path(sys.prefix).parent / "backend"
    first = {"PYTHONPATH": str(backend), "PATH": f"{backend}/bin{os.pathsep}{os.environ['PATH']}"}
    return _pip(wheels, "wheel", *_OFFLINE, "--no-build-isolation", copy, **first)


def _install(wheels: str, mark: str) -> int:
    own = Path(mark, os.uname().nodename)
    if mark:
        own.parent.mkdir(exist_ok=True)
        own.touch()
    options = (*_OFFLINE, "--quiet", "--force-reinstall", "--no-compile")
    code = _pip(wheels, "install", *options, *map(str, Path(wheels).glob("*.whl")))
    if mark and not code:
        own.unlink()
    return code
