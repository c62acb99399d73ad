"""Docker and Podman push to a real registry, and pull from it, alike."""

import json
import subprocess
import uuid
from dataclasses import replace
from unittest.mock import Mock

import pytest

from hvd_ci.engines.choose import choose_engine
from hvd_ci.engines.oci.transfer import TransferFailed, with_retries
from hvd_ci.engines.protocol import StoredExtension
from hvd_ci.registry.client import remote_digest
from hvd_ci.support import git
from hvd_ci.support.errors import BadInput, Failed, Unavailable
from tests.container_engines import BASE
from tests.registry_server import PASSWORD, USER


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr("hvd_ci.guest.retry.time", Mock(sleep=waited.append))
    return waited


def log_in(name, registry):
    """As that engine's user would. Podman keeps it in a file that Docker does not read."""
    if name == "docker":
        registry.log_in()
        return
    argv = ["podman", "login", "--tls-verify=false", "-u", USER, "--password-stdin", registry.host]
    subprocess.run(argv, input=PASSWORD.encode(), check=True, capture_output=True)
    assert registry.docker_config.read_text() == "{}"


@pytest.mark.parametrize("kind", ["registry", "private_registry"])
def test_push_then_pull(engine, tiny, log, request, kind, tmp_path, monkeypatch, waits):
    registry = request.getfixturevalue(kind)
    monkeypatch.setenv("HVD_CI_BASE", f"{registry.host}/absent:1")
    (tmp_path / "auth.json").write_text("{}")
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(tmp_path / "auth.json"))
    recipe = tiny(host=f"{registry.host}/")
    engine.assemble(recipe, {}, log)
    engine.tag_cell(recipe)
    if registry.private:
        with pytest.raises(Unavailable, match=f"{engine.name} login"):
            choose_engine(engine.name).push(recipe, log)
        log_in(engine.name, registry)
    engine = choose_engine(engine.name)
    assert engine.pull(recipe, log) is None
    digest = engine.push(recipe, log)
    assert engine.find(recipe)
    engine.remove(recipe.reference)
    assert engine.find(recipe) is None
    assert engine.pull(recipe, log) == digest
    assert engine.find(recipe) == recipe.reference
    engine.remove(recipe.reference)
    assert engine.image_config(digest) is None


def pushed(engine, recipe, log, extensions=()):
    """The registry has it, and the engine no longer."""
    engine.assemble(recipe, dict(extensions), log)
    engine.tag_cell(recipe)
    digest = engine.push(recipe, log)
    engine.remove(recipe.reference)
    return digest


def hand_over(recipe, digest, folder, monkeypatch):
    (folder / "built.json").write_text(json.dumps([{"name": recipe.cell.name, "digest": digest}]))
    monkeypatch.setenv("HVD_CI_DIGESTS", str(folder / "built.json"))


def test_a_registrys_image_is_not_taken_once_its_base_has_moved(
    engine, tiny, log, registry, tmp_path, monkeypatch
):
    def publish_base():
        """Under one name, and in the registry alone."""
        made = tiny(host=f"{registry.host}/")
        made = replace(made, files={**made.files, f"{made.cell.name}/n": uuid.uuid4().bytes})
        engine.tag(engine.assemble(made, {}, log), base)
        engine.push_reference(base, log)
        engine.remove(made.reference)

    base = f"{registry.host}/base:latest"
    publish_base()
    recipe = tiny(start=base, host=f"{registry.host}/")
    monkeypatch.setenv("HVD_CI_BASE", base)
    digest = pushed(engine, recipe, log)
    assert engine.pull(recipe, log) == digest
    engine.remove(recipe.reference)
    engine.remove(base)

    publish_base()
    engine.remove(base)
    assert (engine.pull(recipe, log), engine.find(recipe)) == (None, None)
    hand_over(recipe, digest, tmp_path, monkeypatch)
    assert (engine.pull(recipe, log), engine.find(recipe)) == (digest, recipe.reference)
    engine.remove(base)


def test_an_image_for_a_newer_cpu_is_not_taken(engine, tiny, log, registry, tmp_path, monkeypatch):
    (tmp_path / "entry").mkdir()
    (tmp_path / "entry/account.json").write_text(json.dumps({"cpu": ["avx9000"]}))
    recipe = tiny(start=BASE, host=f"{registry.host}/")
    monkeypatch.setenv("HVD_CI_BASE", BASE)
    digest = pushed(
        engine, recipe, log, {"op": StoredExtension(tmp_path / "entry", uuid.uuid4().hex)}
    )
    assert (engine.pull(recipe, log), engine.find(recipe)) == (None, None)
    hand_over(recipe, digest, tmp_path, monkeypatch)
    with pytest.raises(Unavailable, match="this CPU lacks avx9000"):
        engine.pull(recipe, log)
    monkeypatch.setattr("hvd_ci.guest.cpu.features", lambda: ["avx9000", "avx9001"])
    assert (engine.pull(recipe, log), engine.find(recipe)) == (digest, recipe.reference)


@pytest.mark.parametrize(("event", "moved"), [("push", True), ("pull_request", False)])
def test_a_pull_request_does_not_move_the_cells_tag(
    engine, tiny, log, registry, monkeypatch, event, moved
):
    monkeypatch.setenv("GITHUB_EVENT_NAME", event)
    recipe = tiny(host=f"{registry.host}/")
    assert pushed(engine, recipe, log).endswith(remote_digest(recipe.reference))
    assert bool(remote_digest(f"{recipe.repository}:{recipe.cell.name}")) is moved


def test_a_handed_over_digest_must_be_of_this_recipe(
    engine, tiny, log, registry, tmp_path, monkeypatch
):
    recipe = tiny(host=f"{registry.host}/")
    engine.assemble(recipe, {}, log)
    engine.tag_cell(recipe)
    built = tmp_path / "built.json"
    monkeypatch.setenv("HVD_CI_DIGESTS", str(built))
    built.write_text(json.dumps([{"name": recipe.cell.name, "digest": None}]))
    with pytest.raises(Failed, match="no digest"):
        engine.pull(recipe, log)
    built.write_text(json.dumps([{"name": recipe.cell.name, "digest": engine.push(recipe, log)}]))
    with pytest.raises(Failed, match="not built from"):
        engine.pull(replace(recipe, inputs={"other": "key"}), log)


def test_send_gives_the_registrys_digest(engine, tiny, log, registry):
    recipe = tiny(host=f"{registry.host}/")
    name = f"{recipe.repository}:sent"
    with pytest.raises(BadInput, match="no image"):
        engine.push_reference(name, log)
    engine.tag(engine.assemble(recipe, {}, log), name)
    assert engine.push_reference(name, log) == f"{recipe.repository}@{remote_digest(name)}"


def test_a_base_that_the_registry_lacks_is_a_clear_error(engine, registry, waits):
    with pytest.raises(Unavailable, match=r"cannot pull \S+/absent:1: .*(unknown|not found)"):
        engine.inspect_python(f"{registry.host}/absent:1")


def test_an_interrupted_push_is_repeated(waits):
    assert (
        with_retries(
            "push", "a.b/c:1", "docker", Mock(side_effect=[TransferFailed("EOF"), "sha256:ab"])
        )
        == "sha256:ab"
    )
    assert waits == [1]


@pytest.mark.parametrize(
    ("error", "remedy", "expected"),
    [
        ("EOF", "Check the registry", [1, 2]),
        ("Denied: no", "docker login a.b", []),
        ("HEAD request: 403 Forbidden", "docker login", []),
    ],
)
def test_only_a_fault_that_may_pass_is_waited_for(waits, error, remedy, expected):
    with pytest.raises(Unavailable, match=remedy):
        with_retries("push", "a.b/c:1", "docker", Mock(side_effect=TransferFailed(error)))
    assert waits == expected


def test_a_push_that_ghcr_denies_names_the_packages_setting(waits):
    denied = Mock(side_effect=TransferFailed("denied: permission_denied: write_package"))
    with pytest.raises(Unavailable, match="Manage Actions access"):
        with_retries("push", "registry.example.com/team/cells:1", "docker", denied)


def test_an_image_names_its_repository_and_no_login(engine, tiny, log, project):
    git.run(project.root, "init", "-q")
    git.run(project.root, "remote", "add", "origin", "https://me:secret@example.com/team/a.git")
    labels = engine.images.inspect(engine.assemble(tiny(), {}, log)).labels
    assert labels["org.opencontainers.image.source"] == "https://example.com/team/a"
