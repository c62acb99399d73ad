"""What only Docker has: its build cache, builders and contexts."""

import json
import os
import re
import resource
import subprocess
import uuid
from pathlib import Path

import pytest

from hvd_ci.engines.docker import buildkit, images
from hvd_ci.engines.docker.engine import DockerEngine
from hvd_ci.support.errors import Unavailable
from tests.container_engines import BASE, ask, output_of, with_dockerfile
from tests.engines.test_running import wait_for

pytestmark = pytest.mark.engine


@pytest.fixture
def engine(bare_project):
    return DockerEngine()


@pytest.fixture
def client_settings(tmp_path, monkeypatch):
    """A folder of Docker's settings that the test may change, with the user's plugins."""
    usual = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    (folder := tmp_path / "docker").mkdir()
    (folder / "cli-plugins").symlink_to(usual / "cli-plugins")
    monkeypatch.setenv("DOCKER_CONFIG", str(folder))
    return folder


def test_pruning_everything_frees_only_our_own_build_cache(engine, tiny, log, monkeypatch):
    ours, theirs = uuid.uuid4().hex, uuid.uuid4().hex
    for mark in (ours, theirs):
        step = f"RUN --mount=type=cache,id={mark},target=/c echo /hvd-ci/run.py {mark} >/c/a >/a"
        recipe = tiny(step, "COPY . /on-top", start=BASE)
        engine.remove(engine.assemble(recipe, {}, log))
    # Narrowed, so that the test spares the real cells in this engine's cache.
    monkeypatch.setattr(buildkit, "_OWN_STEP", re.compile(f"({buildkit._OWN_STEP.pattern}){ours}"))
    # BuildKit lets go of a cache mount a moment after its build, and prunes none that is in use.
    records = engine._builder._records
    wait_for(lambda: not any(it["InUse"] and ours in it["Description"] for it in records()))
    engine._builder.prune(everything=True)
    left = " ".join(record["Description"] for record in engine._builder._records())
    assert (ours in left, theirs in left) == (False, True)


@pytest.mark.parametrize("fault", ["", "RUN exit 4"])
def test_a_compile_writes_the_other_layers_and_leaves_no_image(engine, tiny, log, tmp_path, fault):
    recipe, mark = tiny(), uuid.uuid4().hex
    lines = [f"FROM {BASE} AS {recipe.last_download}", f"LABEL mark={mark}", "COPY . /big", fault]
    recipe = with_dockerfile(recipe, *lines, "FROM scratch AS extension-torch", "COPY . /compiled")
    engine.compile(recipe, recipe.extensions[0], 2, tmp_path / "out", log, {})
    assert (tmp_path / "out/compiled").is_dir()
    assert ("exporting layers" in (tmp_path / "layers.log").read_text()) == (not fault)
    assert not ask(engine, "images", "--all", "--quiet", f"--filter=label=mark={mark}")


@pytest.mark.parametrize("diverted_by", ["variable", "alias"])
def test_a_builder_that_cannot_see_local_images_is_not_used(
    engine, tiny, log, registry, client_settings, monkeypatch, diverted_by
):
    """This one cannot even start: the registry does not have its image."""
    if subprocess.run(["docker", "buildx", "version"], capture_output=True).returncode:
        pytest.skip("needs the buildx plugin")
    driver = ["--driver=docker-container", f"--driver-opt=image={registry.host}/buildkit"]
    ask(engine, "buildx", "create", "--name=apart", "--use", *driver)
    if diverted_by == "alias":
        (client_settings / "config.json").write_text(json.dumps({"aliases": {"builder": "buildx"}}))
    else:
        monkeypatch.setenv("BUILDX_BUILDER", "apart")
    image = engine.assemble(tiny("RUN echo built >/a", start=BASE), {}, log)
    assert output_of(engine, image, "cat /a") == "built\n"


@pytest.mark.parametrize("chosen_by", ["variable", "use"])
def test_the_users_context_is_followed(engine, tiny, log, client_settings, monkeypatch, chosen_by):
    host = ask(engine, "context", "inspect", "--format={{.Endpoints.docker.Host}}").strip()
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    ask(engine, "context", "create", "mine", f"--docker=host={host}")
    ask(engine, "context", "create", "off", f"--docker=host=unix://{client_settings}/none.sock")

    def choose(name):
        if chosen_by == "use":
            ask(engine, "context", "use", name)
        else:
            monkeypatch.setenv("DOCKER_CONTEXT", name)
        return DockerEngine()

    with pytest.raises(Unavailable, match="no Docker engine answers"):
        choose("off")
    if chosen_by == "variable":
        with pytest.raises(Unavailable, match="no context mistyped"):
            choose("mistyped")
    image = choose("mine").assemble(tiny("RUN echo built >/a", start=BASE), {}, log)
    assert output_of(engine, image, "cat /a") == "built\n"


def test_the_same_build_is_the_same_image(engine, tiny, log):
    recipe = tiny()
    ids = {engine.images.inspect(engine.assemble(recipe, {}, log)).id for _ in range(2)}
    assert len(ids) == 1


def test_a_launch_may_open_as_many_files_as_its_user(engine):
    """scripts/start-engine --recent gives containers 1,024, as Docker 29's packages do."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    assert int(output_of(engine, BASE, "ulimit -Sn")) == min(hard, 2**19)


@pytest.mark.parametrize(
    ("store", "socket", "settings", "folder"),
    [
        ("snapshotter", "/run", "#root = '/no'\n[plugins]\nroot = '/no'", "/var/lib/containerd"),
        ("snapshotter", "/var/run", 'version = 2\nroot = "/big"', "/big"),
        ("snapshotter", "/var/run/docker", 'root = "/big"', "/docker"),
        ("none", "/run", 'root = "/big"', "/docker"),
    ],
)
def test_free_space_is_measured_where_the_layers_are(
    tmp_path, monkeypatch, store, socket, settings, folder
):
    (tmp_path / "config.toml").write_text(settings)
    monkeypatch.setattr(images, "_CONTAINERD_SETTINGS", tmp_path / "config.toml")
    info = {
        "DockerRootDir": "/docker",
        "DriverStatus": [["driver-type", f"io.containerd.{store}.v1"]],
        "Containerd": {"Address": f"{socket}/containerd/containerd.sock"},
    }
    assert images.storage_of(info) == Path(folder)
