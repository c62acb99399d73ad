"""What the tests of images and SIF files share: a project to export from, and plain `docker`."""

import json
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.projects import Project

REPOSITORY = Path(__file__).resolve().parents[2]
CLUSTER = REPOSITORY / "examples/cluster"
SMOKE = "{horovod: 0.28.1, python: 3.8, torch: 1.8.1}"
AS_STRANGER = ("--user", "4321", "--read-only", "--network", "none", "--hostname", "localhost")


def docker(*arguments, check=True):
    done = subprocess.run(["docker", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done.stdout


def inspected(image):
    return json.loads(docker("image", "inspect", image))[0]


def in_image(image, script):
    return docker("run", "--rm", *AS_STRANGER, image, "bash", "-eo", "pipefail", "-c", script)


def tags_of(repository):
    return docker("images", "--format", "{{.Repository}}:{{.Tag}}", repository).split()


class Shipper(Project):
    def __init__(self, root):
        super().__init__(root)
        self.repository = f"hvd-ci-tests-{uuid.uuid4().hex[:8]}"
        self.used = {self.repository}
        # The repository's locks have the compiler whose work is in the store.
        shutil.copytree(REPOSITORY / "images", root / "images")

    def describe(self, baseline=SMOKE, more=""):
        text = f"version: 1\nimage: {self.repository}\nbaseline: {baseline}\n{more}"
        self.write("matrix.yaml", text)

    def export(self, kind, destination, *arguments, expect=0):
        """Returns the artifacts, and keeps what it printed in `said`."""
        argv = [sys.executable, "-m", "hvd_ci", "export", "--engine=docker", "--json", "--untested"]
        argv += [f"--format={kind}", f"--to={destination}", *arguments]
        self.used |= {destination} if kind == "image" else set()
        done = subprocess.run(argv, cwd=self.root, capture_output=True, text=True)
        self.said = done.stderr
        assert done.returncode == expect, done.stderr
        return [row["artifact"] for row in json.loads(done.stdout)]

    def forget(self):
        for reference in (tag for repository in self.used for tag in tags_of(repository)):
            docker("rmi", reference, check=False)


@pytest.fixture
def shipper(tmp_path):
    made = Shipper(tmp_path)
    yield made
    made.forget()
