"""Gloo starts on a machine whose own name does not resolve."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.real

SMOKE = "version: 1\nbaseline: {horovod: 0.28.1, python: 3.8, torch: 1.8.1}\n"
# The network namespace has only a loopback, so no name server is asked.
ON_A_NAMELESS_MACHINE = """
import fcntl, os, socket, struct, sys
socket.sethostname("nameless.invalid")
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
os.execv(sys.executable, [sys.executable, "-m", "hvd_ci", *sys.argv[1:]])
"""
ALLREDUCE = """
import socket, torch, horovod.torch as hvd
hvd.init()
print(socket.gethostname(), "sums", int(hvd.allreduce(torch.ones(1), op=hvd.Sum)))
"""


def test_two_ranks_allreduce_where_the_machines_name_does_not_resolve(project):
    namespaces = ["unshare", "--uts", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*namespaces, "true"], check=False).returncode:
        pytest.skip("this machine gives no namespace for a name of its own")
    project.write("matrix.yaml", SMOKE)
    project.write("allreduce.py", ALLREDUCE)
    (built,) = project.hvd_ci("build")
    shell = ["shell", "--engine=host", built["name"], "--"]
    launch = ["horovodrun", "--gloo", "-np", "2", "python", "allreduce.py"]
    done = subprocess.run(
        [*namespaces, sys.executable, "-c", ON_A_NAMELESS_MACHINE, *shell, *launch],
        cwd=project.root,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout.count("nameless.invalid sums 2") == 2, done.stdout + done.stderr
