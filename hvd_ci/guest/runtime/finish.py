"""`runtime.finish WANTED WHEELS`, as root in a build: add the projects, and take the tools out.

WANTED is a JSON file of the requirements that the cell has for its own sake.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

from ..distributions import canonical, installed
from . import compilers, pytest_only, settings

_LOCK = Path(sys.prefix).parent / "lock.json"


def _pip(*arguments: str) -> None:
    env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    env.update(PIP_CONFIG_FILE=os.devnull, PIP_ROOT_USER_ACTION="ignore")
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
    subprocess.run([*pip, *arguments], env=env, check=True)


def main(arguments: list[str]) -> int:
    wanted = json.loads(Path(arguments[0]).read_text("utf-8"))
    wheels = sorted(Path(arguments[1]).glob("*.whl"))
    lock = json.loads(_LOCK.read_text("utf-8"))
    try:
        if wheels:
            _pip("install", "--no-index", "--no-deps", "--force-reinstall", *map(str, wheels))
        spare = pytest_only.spare(wanted, pytest_only.requirements(sys.path))
        if spare:
            _pip("uninstall", "--yes", *sorted(spare))
        compilers.remove()
    except subprocess.CalledProcessError as error:
        return error.returncode
    for key in Path("/etc/ssh").glob("ssh_host_*"):
        key.unlink()
    settings.write()

    # The probe holds an image to the lock that it has.
    projects, present = {canonical(w.name.partition("-")[0]) for w in wheels}, installed(sys.path)
    lock["packages"] = [
        *(each for each in lock["packages"] if canonical(each["name"]) not in spare | projects),
        *({"name": name, "version": present[name][0]} for name in sorted(projects)),
    ]
    _LOCK.write_text(json.dumps(lock, indent=1) + "\n")
    return 0
