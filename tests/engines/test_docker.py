"""The real engine and a real registry, on images that take a second to make."""

import json
import os
import re
import subprocess
import uuid
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hvd_ci.engines import ccache
from hvd_ci.engines.docker import buildkit
from hvd_ci.engines.docker.engine import DockerEngine
from hvd_ci.engines.log import BuildLog, Cancellation, StepFailed
from hvd_ci.recipe.render import dockerfile_quoted
from hvd_ci.support.errors import Failed, Unavailable
from hvd_ci.support.files import write_atomically
from hvd_ci.support.settings import base_image

pytestmark = pytest.mark.engine
BASE = base_image()


@pytest.fixture
def engine():
    return DockerEngine()


@pytest.fixture
def log(tmp_path):
    return BuildLog(tmp_path / "build.log", "cell", Cancellation(), set())


@pytest.fixture
def tiny(project, engine, monkeypatch):
    """A recipe whose Dockerfile is `lines`, in a repository of its own."""
    made = []
    # Images from scratch stand on no base.
    monkeypatch.setenv("HVD_CI_BASE", "hvd-ci-test-absent")

    def make(*lines, host="", start="scratch"):
        (recipe,) = project.recipes("baseline: {python: 3.8, torch: 2.0.0}")
        name = recipe.cell.name
        text = "\n".join(
            [
                f"FROM {start} AS base",
                "FROM base AS verify",
                f"COPY {name} /cell",
                *lines,
                "LABEL hvd-ci.cell=x",
            ]
        )
        repository = f"{host}hvd-ci-test-{uuid.uuid4().hex[:8]}"
        made.append(
            replace(recipe, repository=repository, files={f"{name}/Dockerfile": text.encode()})
        )
        return made[-1]

    yield make
    for recipe in made:
        engine.remove(recipe.reference)


def test_only_a_verified_image_gets_a_tag(engine, tiny, log):
    good = tiny()
    assert engine.assemble(good, {}, log) == engine.find(good)
    engine.give_name(good)
    failing = tiny("RUN exit 4", start=BASE)
    failing = replace(failing, repository=good.repository, inputs={"other": "key"})
    with pytest.raises(StepFailed) as failure:
        engine.assemble(failing, {}, log)
    engine.discard(failing)
    assert failure.value.step.id == "verify"
    # Nor does the cell's name stay on an image that is no longer what the matrix asks for.
    assert [i.tags for i in engine.client.images.list(good.repository)] == [[good.reference]]


def test_a_mirrors_password_reaches_the_step_but_no_layer_or_log(engine, tiny, log, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", "https://me:hunter2@example.com/simple")
    monkeypatch.setenv("https_proxy", "http://me:hunter2@127.0.0.1:9")
    step = f"RUN --mount=type=secret,id=hvd-ci-mirrors cat /run/secrets/* # {uuid.uuid4()}"
    recipe = tiny(step, start=BASE)
    image = engine.client.images.get(engine.assemble(recipe, {}, log))
    assert "https://****@example.com/simple" in log.path.read_text()
    assert "hunter2" not in json.dumps([image.attrs, image.history()]) + log.path.read_text()
    search = "grep -rl hunter2 /run /etc /tmp /root /cell || true"
    assert (
        engine.client.containers.run(image, ["sh", "-c", search], remove=True, network_mode="none")
        == b""
    )


@pytest.mark.parametrize("kind", ["registry", "private_registry"])
def test_push_then_pull(engine, tiny, log, request, kind):
    registry = request.getfixturevalue(kind)
    recipe = tiny(host=f"{registry.host}/")
    engine.assemble(recipe, {}, log)
    engine.give_name(recipe)
    if registry.private:
        with pytest.raises(Unavailable, match="docker login"):
            DockerEngine().push(recipe, log)
        registry.log_in()
    assert DockerEngine().pull(recipe, log) is None
    digest = DockerEngine().push(recipe, log)
    engine.remove(recipe.reference)
    assert engine.find(recipe) is None
    assert DockerEngine().pull(recipe, log) == digest
    assert engine.find(recipe) == recipe.reference


def test_a_handed_over_digest_must_be_of_this_recipe(
    engine, tiny, log, registry, tmp_path, monkeypatch
):
    recipe = tiny(host=f"{registry.host}/")
    engine.assemble(recipe, {}, log)
    engine.give_name(recipe)
    built = tmp_path / "built.json"
    monkeypatch.setenv("HVD_CI_DIGESTS", str(built))
    built.write_text(json.dumps([{"name": recipe.cell.name, "digest": None}]))
    with pytest.raises(Failed, match="no digest"):
        engine.pull(recipe, log)
    built.write_text(json.dumps([{"name": recipe.cell.name, "digest": engine.push(recipe, log)}]))
    with pytest.raises(Failed, match="not built from"):
        engine.pull(replace(recipe, inputs={"other": "key"}), log)


texts = st.text("\"'\\$`{}#=<> ;&éV0", max_size=12)


@settings(derandomize=True, max_examples=3, deadline=None)
@given(st.lists(texts, min_size=40, max_size=40))
def test_text_stays_text_in_a_dockerfile(values):
    values = [*values, "$PATH", "${PATH:-x}", "ends in \\", '" B="2']
    lines = [f"ENV V{n}={dockerfile_quoted(value)}" for n, value in enumerate(values)]
    built = subprocess.run(
        ["docker", "build", "--quiet", "-"],
        input="\n".join(["FROM scratch", *lines]),
        env={**os.environ, "DOCKER_BUILDKIT": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    image = DockerEngine().client.images.get(built.stdout.strip())
    image.remove()
    found = [pair for pair in image.attrs["Config"]["Env"] if not pair.startswith("PATH=")]
    assert found == [f"V{n}={value}" for n, value in enumerate(values)]


def test_an_image_is_not_found_once_its_base_has_changed(engine, tiny, log, monkeypatch):
    recipe, other_base = tiny(start=BASE), tiny()
    engine.assemble(recipe, {}, log)
    monkeypatch.setenv("HVD_CI_BASE", BASE)
    assert engine.find(recipe)
    monkeypatch.setenv("HVD_CI_BASE", engine.assemble(other_base, {}, log))
    assert not engine.find(recipe)


def test_a_rebuild_uses_no_layer_or_cache_mount_and_replaces_the_image(engine, tiny, log):
    mark = uuid.uuid4().hex
    step = "cat /proc/sys/kernel/random/uuid >>/c/a && cp /c/a /a"
    recipe = tiny(f"RUN --mount=type=cache,id={mark},target=/c {step}", start=BASE)

    def build():
        image = engine.assemble(recipe, {}, log)
        return engine.client.containers.run(image, "cat /a", remove=True, network_mode="none")

    first, old = build(), engine.client.images.get(recipe.reference)
    with engine.afresh():
        second = build()
    old.remove()
    assert first not in second
    assert build().startswith(second)


def test_a_rebuild_is_given_no_objects(engine, tiny, log, tmp_path):
    write_atomically(ccache.folder() / "ab/object", "stored")
    lines = ["ARG CCACHE_SEED=empty", "FROM scratch AS empty", "COPY . /context"]
    lines += [
        "FROM ${CCACHE_SEED} AS seed",
        "FROM scratch AS extension-torch",
        "COPY --from=seed / /",
    ]
    recipe = tiny()
    recipe = replace(recipe, files={f"{recipe.cell.name}/Dockerfile": "\n".join(lines).encode()})
    engine.compile(recipe, recipe.extensions[0], 1, tmp_path / "usual", log, {})
    with engine.afresh():
        engine.compile(recipe, recipe.extensions[0], 1, tmp_path / "afresh", log, {})
    assert [path.parent.name for path in tmp_path.glob("*/ab")] == ["usual"]


def test_tidying_everything_frees_only_our_own_build_cache(engine, tiny, log, monkeypatch):
    ours, theirs = uuid.uuid4().hex, uuid.uuid4().hex
    for mark in (ours, theirs):
        step = f"RUN --mount=type=cache,id={mark},target=/c echo /hvd-ci/run.py {mark} >/c/a >/a"
        recipe = tiny(step, "COPY . /on-top", start=BASE)
        engine.remove(engine.assemble(recipe, {}, log))
    # Narrowed, so that the test spares the real cells in this engine's cache.
    monkeypatch.setattr(buildkit, "_OWN_STEP", re.compile(f"({buildkit._OWN_STEP.pattern}){ours}"))
    engine.tidy(everything=True)
    left = " ".join(record["Description"] for record in engine.client.df()["BuildCache"])
    assert (ours in left, theirs in left) == (False, True)


@pytest.mark.parametrize("fault", ["", "RUN exit 4"])
def test_a_compile_writes_the_other_layers_and_leaves_no_image(engine, tiny, log, tmp_path, fault):
    recipe = tiny()
    under = recipe.step("install-horovod").on
    lines = [f"FROM {BASE} AS {under}", "COPY . /frameworks", fault]
    lines += ["FROM scratch AS extension-torch", "COPY . /compiled"]
    recipe = replace(recipe, files={f"{recipe.cell.name}/Dockerfile": "\n".join(lines).encode()})
    before = set(engine.client.api.images(quiet=True))
    engine.compile(recipe, recipe.extensions[0], 2, tmp_path / "out", log, {})
    assert (tmp_path / "out/compiled").is_dir()
    assert ("writing image sha256:" in (tmp_path / "layers.log").read_text()) == (not fault)
    assert set(engine.client.api.images(quiet=True)) == before
