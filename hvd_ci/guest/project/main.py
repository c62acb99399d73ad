"""Build and install the project under test, in a cell that has its dependencies.

    project build WHEELS COPY TOP ARCHIVAL BACKEND [TRACER...]   build one project's wheel in a copy
    project check REQUEST WHEELS                    hold them against the cell, and unpack them
    project install WHEELS SOURCES MARK COMMAND...  install them, and become the command

BACKEND is JSON with the backend and its path. If that is an empty list, pip calls the backend.
REQUEST is JSON with the arguments of `_check`, and SOURCES with the first two of `announce`. In the
folder MARK, a file stays if the installation fails. WHEELS and MARK may be empty.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from ..distributions import canonical, described, distributions
from ..processes import become
from .sources import announce
from .startup.sitecustomize import PROJECT_VARIABLE

_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_LOCK = Path(sys.prefix).parent / "lock.json"
_OFFLINE = ("--no-index", "--no-deps")
_PIP = ("-m", "pip", "--disable-pip-version-check", "--no-cache-dir")
_CALL_BACKEND = str(Path(__file__).with_name("call_backend.py"))
_INSTALL = (*_PIP, "install", *_OFFLINE, "--quiet", "--no-compile", "--no-warn-script-location")
# Beside the wheels: the files that pip makes of them, and a file that names the prefix for which.
UNPACKED, PREFIX = "unpacked", "prefix"


def main(arguments: list[str]) -> int:
    if arguments[0] == "build":
        wheels, copy, top, archival, backend, *tracer = arguments[1:]
        _version_without_git(Path(top), archival)
        return _build(wheels, copy, json.loads(backend), tracer)
    if arguments[0] == "check":
        return _check(*json.loads(arguments[1])) or (_unpack(arguments[2]) if arguments[2] else 0)
    wheels, sources, mark, *command = arguments[1:]
    code = _install(wheels, mark) if wheels else 0
    if code:
        return code
    projects, editable = json.loads(sources)
    announce(projects, editable, launch=" ".join(arguments))
    return become(command)


def _check(wheels: dict[str, list[str]], roots: list[str], overrides: list[str]) -> int:
    """Print what the built wheels require and the cell lacks. `wheels` maps each to its extras."""
    import zipfile

    from ..requirements import misfits

    present, built = {each.name: each for each in distributions(sys.path)}, []
    for wheel, extras in wheels.items():
        with zipfile.ZipFile(wheel) as packed:
            name = next(n for n in packed.namelist() if _METADATA.fullmatch(n))
            distribution = described(Path(wheel), packed.read(name).decode("utf-8", "replace"))
        if distribution:
            present[distribution.name] = distribution
            built.append(f"{distribution.name}[{','.join(extras)}]")
    lock = json.loads(_LOCK.read_text()) if _LOCK.is_file() else None
    faults = misfits(built, roots, overrides, present, lock)
    print("; ".join(faults))
    return 1 if faults else 0


def _python(folder: str, *arguments: str, **variables: str) -> int:
    """Run Python without the project on its path, where it might shadow a module of pip's."""
    hidden = ("PYTHONPATH", PROJECT_VARIABLE)
    env = {k: v for k, v in os.environ.items() if k not in hidden and not k.startswith("PIP_")}
    env.update(variables, PIP_CONFIG_FILE=os.devnull, PIP_ROOT_USER_ACTION="ignore")
    command = [sys.executable, *arguments]
    return subprocess.call(command, env=env, cwd=folder, stdin=subprocess.DEVNULL)


def _version_without_git(top: Path, archival: str) -> None:
    """Where git is missing, have setuptools-scm and hatch-vcs read the version from an archive."""
    if archival and not shutil.which("git"):
        shutil.rmtree(top / ".git")
        note = top / ".git_archival.txt"
        if os.path.lexists(note):
            note.unlink()
        note.write_text(archival, "utf-8")


def _build(wheels: str, copy: str, backend: list[str], tracer: list[str]) -> int:
    tools = Path(sys.prefix).parent / "backend"
    first = {"PYTHONPATH": str(tools), "PATH": f"{tools}/bin{os.pathsep}{os.environ['PATH']}"}
    traced = [*tracer[1:], sys.executable] if tracer else []
    if backend:
        return _python(copy, *traced, _CALL_BACKEND, wheels, *backend, **first)
    return _python(
        wheels, *traced, *_PIP, "wheel", *_OFFLINE, "--no-build-isolation", copy, **first
    )


def _wheels_in(folder: str) -> list[str]:
    return sorted(map(str, Path(folder).glob("*.whl")))


def _unpack(wheels: str) -> int:
    """Have pip install the wheels aside. If it cannot, each launch has it try, and says why."""
    names = {canonical(Path(each).name.partition("-")[0]) for each in _wheels_in(wheels)}
    if names.isdisjoint(each.name for each in distributions(sys.path)):  # Or pip must remove one.
        root = ("--root", str(Path(wheels, UNPACKED)))
        if not _python(wheels, *_INSTALL, *root, *_wheels_in(wheels)):
            Path(wheels, PREFIX).write_bytes(os.fsencode(sys.prefix))
    return 0


def _install(wheels: str, mark: str) -> int:
    own = Path(mark, os.uname().nodename)
    if mark:
        own.parent.mkdir(exist_ok=True)
        own.touch()
    try:
        code = _copy_unpacked(Path(wheels))
    except OSError:  # They were not unpacked, or this user may not write there.
        code = _python(wheels, *_INSTALL, "--force-reinstall", *_wheels_in(wheels))
    if mark and not code:
        own.unlink()
    return code


def _copy_unpacked(wheels: Path) -> int:
    """Put pip's files in place. A host's working copy of an image has another prefix."""
    prefix = (wheels / PREFIX).read_bytes()
    top = wheels / UNPACKED / os.fsdecode(prefix).lstrip("/")
    for source in sorted(top.rglob("*")):
        target = sys.prefix / source.relative_to(top)
        if source.is_dir():
            target.mkdir(exist_ok=True)
            continue
        if os.path.lexists(target):
            target.unlink()
        shutil.copy(source, target)
        if source.parent == top / "bin" and prefix != os.fsencode(sys.prefix):
            target.write_bytes(source.read_bytes().replace(prefix, os.fsencode(sys.prefix), 1))
    return 0
