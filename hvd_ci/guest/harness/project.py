"""The project itself, in a cell that has its dependencies.

    harness.project build WHEELS REQUEST       build one project's wheel from a copy of it
    harness.project install WHEELS MARK COMMAND...    install them all, and become the command

MARK is a file that stays if the installation fails.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from .processes import restore_signals
from .startup.sitecustomize import BUILT_VARIABLE, PROJECT_VARIABLE

_OFFLINE = ("--no-index", "--no-deps")


@dataclass(frozen=True)
class Wheels:
    folder: Path

    @property
    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*.whl"))

    @property
    def layout(self) -> Path:
        return self.folder / "layout.json"

    def read_layout(self) -> dict[str, Any]:
        """`same`: by its path in a wheel, each file of the project that is installed unchanged.
        `generated`: the modules that only the build has made, with the packages that hold them.
        `whole`: by name, the folder of each package in which it made more than Python files."""
        if not self.layout.exists():
            return {"same": {}, "generated": [], "whole": {}}
        return dict(json.loads(self.layout.read_text("ascii")))


def main(arguments: list[str]) -> int:
    wheels = Wheels(Path(arguments[1]))
    if arguments[0] == "build":
        source, copy, top, archival = json.loads(arguments[2])
        _version_without_git(Path(top), archival)
        return _build(wheels, Path(source), Path(copy))
    return _install(wheels, arguments[2], arguments[3:])


def _pip(wheels: Wheels, *arguments: str, **variables: str) -> int:
    """Away from the project, which might shadow a module, and from the machine's settings."""
    hidden = ("PYTHONPATH", PROJECT_VARIABLE)
    env = {k: v for k, v in os.environ.items() if k not in hidden and not k.startswith("PIP_")}
    env.update(variables, PIP_CONFIG_FILE=os.devnull, PIP_ROOT_USER_ACTION="ignore")
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
    return subprocess.call([*pip, *arguments], env=env, cwd=wheels.folder, stdin=subprocess.DEVNULL)


def _version_without_git(top: Path, archival: str) -> None:
    """setuptools-scm and hatch-vcs then read the version as they do in a `git archive`."""
    if archival and not shutil.which("git"):
        shutil.rmtree(top / ".git")
        note = top / ".git_archival.txt"
        if os.path.lexists(note):
            note.unlink()
        note.write_text(archival, "utf-8")


def _build(wheels: Wheels, source: Path, copy: Path) -> int:
    backend = Path(sys.prefix).parent / "backend"
    first = {"PYTHONPATH": str(backend), "PATH": f"{backend}/bin{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as out:
        options = (*_OFFLINE, "--no-build-isolation", "--wheel-dir", out)
        code = _pip(wheels, "wheel", *options, str(copy), **first)
        if code:
            return code
        (built,) = Path(out).glob("*.whl")
        layout = wheels.read_layout()
        _compare(built, source, layout)
        shutil.copy(built, wheels.folder)
    wheels.layout.write_text(json.dumps(layout), "ascii")
    return 0


def _compare(wheel: Path, project: Path, layout: dict[str, Any]) -> None:
    homes = [project, project / "src", *sorted(project.glob("[!.]*/"))]
    homes = [home for home in homes if home != project / "build"]
    with zipfile.ZipFile(wheel) as archive:
        files = [PurePosixPath(name) for name in archive.namelist() if not name.endswith("/")]
        for top in {file.parts[0] for file in files}:
            home = next((home for home in homes if os.path.exists(home / top)), None)  # noqa: PTH110
            if home is None or not top.partition(".")[0].isidentifier():
                continue
            for file in (file for file in files if file.parts[0] == top):
                if (home / file).is_file() and (home / file).read_bytes() == archive.read(
                    str(file)
                ):
                    if file.suffix == ".py":
                        layout["same"][str(file)] = str(home / file)
                    continue
                if file.suffix in (".py", ".so"):
                    parts = [*file.parts[:-1], file.name.partition(".")[0]]
                    layout["generated"] += [".".join(parts[: n + 1]) for n in range(len(parts))]
                if file.suffix != ".py" and len(file.parts) > 1:
                    layout["whole"][top] = str(home / top)


def _install(wheels: Wheels, mark: str, command: list[str]) -> int:
    if mark:
        Path(mark).touch()
    options = (*_OFFLINE, "--quiet", "--force-reinstall", "--no-compile")
    code = _pip(wheels, "install", *options, *map(str, wheels.files))
    if code:
        return code
    layout = wheels.read_layout()
    # Whichever copy is imported, coverage and tracebacks then lead to the project's own file.
    for folder in {sysconfig.get_path("purelib"), sysconfig.get_path("platlib")}:
        for name, own in layout["same"].items():
            if Path(folder, name).is_file():
                Path(folder, name).unlink()
                Path(folder, name).symlink_to(own)
    if layout["generated"] or layout["whole"]:
        os.environ[BUILT_VARIABLE] = str(wheels.layout)
    if mark:
        Path(mark).unlink()
    restore_signals()
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"error: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
