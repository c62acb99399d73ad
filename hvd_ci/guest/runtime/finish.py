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
from ..ssh import PORT
from . import compilers, pytest_only

_LOCK = Path(sys.prefix).parent / "lock.json"
# Kubeflow's operator names its workers NAME.JOB.NAMESPACE.svc. Each has a host key that is new.
_SSH = f"""
Host *.svc *.svc.cluster.local
    Port {PORT}
    StrictHostKeyChecking no
    UserKnownHostsFile /dev/null
    LogLevel ERROR
"""
# Apptainer runs each file of this folder when it starts. There, the user has a name of the
# cluster's, and a home whose packages would come before the image's.
_APPTAINER = """\
export PYTHONNOUSERSITE=1
USER=$(id -un 2>/dev/null) || USER=$(id -u)
export USER
"""


def _write_cluster_settings() -> None:
    """Write the files that Kubeflow's ssh logins and Apptainer need."""
    with Path("/etc/ssh/ssh_config").open("a") as file:
        file.write(_SSH)
    script = Path("/.singularity.d/env/80-hvd-ci.sh")
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(_APPTAINER)
    script.chmod(0o755)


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
    _write_cluster_settings()

    # The probe holds an image to the lock that it has.
    projects, present = {canonical(w.name.partition("-")[0]) for w in wheels}, installed(sys.path)
    lock["packages"] = [
        *(each for each in lock["packages"] if canonical(each["name"]) not in spare | projects),
        *({"name": name, "version": present[name][0]} for name in sorted(projects)),
    ]
    _LOCK.write_text(json.dumps(lock, indent=1) + "\n")
    return 0
