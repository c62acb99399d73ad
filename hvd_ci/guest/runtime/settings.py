"""The files through which a cluster's tools get what a runtime image needs."""

from __future__ import annotations

from pathlib import Path

from ..ssh import PORT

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


def write() -> None:
    with Path("/etc/ssh/ssh_config").open("a") as file:
        file.write(_SSH)
    script = Path("/.singularity.d/env/80-hvd-ci.sh")
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(_APPTAINER)
    script.chmod(0o755)
