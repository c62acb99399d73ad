"""A real Slurm, from scripts/start-slurm, on which hvd-ci runs as a user who is not root."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import psutil
import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
PLAIN = "baseline: {python: 3.11, horovod: none}\n"


def wait_until(happened, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := happened()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.script = [REPOSITORY / "scripts/start-slurm", "--dir", folder]

    def argv(self, *command, how=()):
        cache = f"HVD_CI_CACHE={self.folder}/home/cache"
        # A shell's background job starts with SIGINT ignored.
        env = ["env", "--default-signal=INT", "-u", "DOCKER_CONFIG", cache]
        return [*self.script, *how, "--", *env, *map(str, command)]

    def admin(self, *command):
        argv = self.argv(*command, how=["--root"])
        return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout

    def lend_docker_plugins(self):
        """The user cannot have our settings, through which Docker's client may find its buildx."""
        settings = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
        plugins = [each.resolve() for each in settings.glob("cli-plugins/*")]
        link = 'mkdir -p ~/.docker/cli-plugins; for it; do ln -s "$it" ~/.docker/cli-plugins; done'
        subprocess.run(self.argv("sh", "-ec", link, "sh", *plugins), check=True)

    @property
    def cancel_from_a_test(self):
        """A launch has neither our PATH nor Slurm's variables."""
        return f"SLURM_CONF={self.folder}/etc/slurm.conf {shutil.which('scancel')} --user=tester"

    def queue(self):
        return self.admin("squeue", "--noheader", "--format=%i").split()

    def jobs_so_far(self):
        return self.admin("squeue", "--noheader", "--states=all", "--format=%i").split()

    def left_on_nodes(self):
        return list(self.folder.glob("tmp/*/hvd-ci-*"))


class Project:
    def __init__(self, cluster, root):
        self.cluster, self.root = cluster, root
        self.engine = "host"

    def write(self, name, text):
        (self.root / name).write_text(textwrap.dedent(text))

    def own(self, *arguments):
        return [sys.executable, "-m", "hvd_ci", *arguments, f"--engine={self.engine}"]

    def as_user(self, *command, how=()):
        argv = self.cluster.argv(*command, how=how)
        return subprocess.run(argv, cwd=self.root, capture_output=True, text=True, timeout=1800)

    def build(self, matrix):
        """With a network, which the cluster lacks."""
        self.write("matrix.yaml", matrix)
        # Most projects have the same cell, and need not lock it again.
        keeping_locks = 'cp -R ~/images . 2>/dev/null; "$@" && cp -R images ~'
        done = self.as_user("sh", "-c", keeping_locks, "sh", *self.own("build"), how=["--online"])
        assert done.returncode == 0, done.stderr

    def start(self, *arguments, under=()):
        argv = self.cluster.argv(*under, *self.own("test", "--on=slurm", *arguments))
        with (self.root / "said").open("w") as said:
            return subprocess.Popen(argv, cwd=self.root, stdout=said, stderr=said)

    def finish(self, process, expect=0):
        assert process.wait(900) == expect, self.said + self.logs
        wait_until(lambda: not self.cluster.queue())
        report = self.root / "results/report.json"
        return report.exists() and json.loads(report.read_text())

    def test(self, *arguments, expect=0, under=()):
        return self.finish(self.start(*arguments, under=under), expect)

    @staticmethod
    def hvd_ci_of(process):
        below = psutil.Process(process.pid).children(recursive=True)
        return next(each for each in below if each.cmdline()[1:3] == ["-m", "hvd_ci"])

    @property
    def said(self):
        return (self.root / "said").read_text()

    @property
    def logs(self):
        return "".join(path.read_text() for path in self.root.glob("results/**/output.log"))


@pytest.fixture(scope="session")
def cluster():
    if os.getuid():
        pytest.skip("scripts/start-slurm needs root")
    cluster = Cluster(Path(tempfile.mkdtemp(prefix="slurm-", dir="/var/tmp")))
    cluster.folder.chmod(0o755)
    try:
        subprocess.run(cluster.script, check=True)
        cluster.lend_docker_plugins()
        yield cluster
    finally:
        subprocess.run([*cluster.script, "--stop"], check=True)
        shutil.rmtree(cluster.folder)


@pytest.fixture
def project(cluster):
    root = Path(tempfile.mkdtemp(prefix="my projéct ", dir=cluster.folder / "home"))
    shutil.chown(root, root.parent.stat().st_uid, root.parent.stat().st_gid)
    yield Project(cluster, root)
    cluster.admin("scancel", "--user=tester")
    wait_until(lambda: not cluster.queue())


@pytest.fixture
def plain(project):
    """Give the project a cell with only Python, and the rest of a matrix."""

    def build(rest):
        project.build(PLAIN + rest)
        return project

    return build


@pytest.fixture(name="wait_until")
def _wait_until():
    return wait_until
