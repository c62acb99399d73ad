"""Fixtures for the real Docker and Podman, with images that take a second to make."""

import subprocess
import sys
import uuid
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from hvd_ci.engines.choose import choose_engine
from hvd_ci.engines.log import BuildLog, Cancellation
from hvd_ci.engines.protocol import Launch
from hvd_ci.support import processes
from hvd_ci.support.settings import base_image

BASE = base_image()
RANDOM = "cat /proc/sys/kernel/random/uuid"
CONTAINER_ENGINES = [
    pytest.param(name, marks=pytest.mark.engine(name)) for name in ("docker", "podman")
]


@pytest.fixture(params=CONTAINER_ENGINES)
def engine(request, bare_project):
    return choose_engine(request.param)


@pytest.fixture
def log(tmp_path):
    return BuildLog(tmp_path / "build.log", "cell", Cancellation(), set())


def with_dockerfile(recipe, *lines, **files):
    files[f"{recipe.cell.name}/Dockerfile"] = "\n".join(lines)
    return replace(recipe, files={name: text.encode() for name, text in files.items()})


@pytest.fixture
def tiny(project, engine, monkeypatch):
    """A recipe whose Dockerfile is `lines`, in a repository of its own."""
    repositories = []
    # Images from scratch stand on no base.
    monkeypatch.setenv("HVD_CI_BASE", "hvd-ci-test-absent")

    def make(*lines, host="", start="scratch"):
        (recipe,) = project.recipes("baseline: {python: 3.8, torch: 2.0.0}")
        repositories.append(f"{host}hvd-ci-test-{uuid.uuid4().hex[:8]}")
        head = [f"FROM {start} AS base", "FROM base AS verify", f"COPY {recipe.cell.name} /cell"]
        recipe = replace(recipe, repository=repositories[-1])
        return with_dockerfile(recipe, *head, *lines, f"LABEL hvd-ci.cell={recipe.cell.name}")

    yield make
    for repository in repositories:
        for name in engine.images.names_in(repository):
            engine.images.untag(name)


def output_of(engine, image, script, **launch):
    with processes.scratch() as scratch:
        started = engine.start(image, Launch(("bash", "-ec", script), **launch), scratch / "log")
        with closing(started) as process:
            code = process.wait(120)
        assert code == 0, (scratch / "log").read_text()
        return (scratch / "log").read_text()


def ask(engine, *arguments):
    """The engine's own command, as a user would check."""
    argv = [engine.name, *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


@contextmanager
def killed_afterwards(engine, program):
    """Another hvd-ci, which gets SIGKILL. Gives the first line that it prints."""
    head = f"""
import time
from pathlib import Path
from hvd_ci.engines.choose import choose_engine
from hvd_ci.engines.log import BuildLog, Cancellation
from hvd_ci.engines.protocol import Host, Launch
engine = choose_engine({engine.name!r})
"""
    argv = [sys.executable, "-u", "-c", head + program]
    root = Path(__file__).parent.parent
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, cwd=root) as other:
        try:
            yield other.stdout.readline().strip()
        finally:
            other.kill()
