"""Docker and Podman push to a real registry, and pull from it, alike."""

import json
import subprocess
from dataclasses import replace
from unittest.mock import Mock

import pytest

from hvd_ci.engines.choose import choose_engine
from hvd_ci.engines.oci.transfer import Broken, persist
from hvd_ci.registry.client import remote_digest
from hvd_ci.support.errors import BadInput, Failed, Unavailable
from tests.container_engines import BASE
from tests.registry_server import PASSWORD, USER


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr("hvd_ci.guest.build.retry.time", Mock(sleep=waited.append))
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
def test_push_then_pull(engine, tiny, log, request, kind, tmp_path, monkeypatch):
    registry = request.getfixturevalue(kind)
    (tmp_path / "auth.json").write_text("{}")
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(tmp_path / "auth.json"))
    recipe = tiny(host=f"{registry.host}/")
    engine.assemble(recipe, {}, log)
    engine.give_name(recipe)
    if registry.private:
        with pytest.raises(Unavailable, match=f"{engine.name} login"):
            choose_engine(engine.name).push(recipe, log)
        log_in(engine.name, registry)
    engine = choose_engine(engine.name)
    assert engine.pull(recipe, log) is None
    digest = engine.push(recipe, log)
    # What a registry has stands, whatever base this machine has.
    monkeypatch.setenv("HVD_CI_BASE", BASE)
    assert engine.find(recipe)
    engine.remove(recipe.reference)
    assert engine.find(recipe) is None
    assert engine.pull(recipe, log) == digest
    assert engine.find(recipe) == recipe.reference
    engine.remove(recipe.reference)
    assert engine.configuration(digest) is None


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


def test_send_gives_the_registrys_digest(engine, tiny, log, registry):
    recipe = tiny(host=f"{registry.host}/")
    name = f"{recipe.repository}:sent"
    with pytest.raises(BadInput, match="no image"):
        engine.send(name, log)
    engine.tag(engine.assemble(recipe, {}, log), name)
    assert engine.send(name, log) == f"{recipe.repository}@{remote_digest(name)}"


def test_a_base_that_the_registry_lacks_is_a_clear_error(engine, registry, waits):
    with pytest.raises(Unavailable, match=r"cannot pull \S+/absent:1: .*(unknown|not found)"):
        engine.survey(f"{registry.host}/absent:1")


def test_an_interrupted_push_is_repeated(waits):
    assert persist("push", "docker", Mock(side_effect=[Broken("EOF"), "sha256:ab"])) == "sha256:ab"
    assert waits == [1]


@pytest.mark.parametrize(
    ("error", "remedy", "expected"),
    [("EOF", "Check the registry", [1, 2]), ("Denied: no", "docker login", [])],
)
def test_only_a_fault_that_may_pass_is_waited_for(waits, error, remedy, expected):
    with pytest.raises(Unavailable, match=remedy):
        persist("push", "docker", Mock(side_effect=Broken(error)))
    assert waits == expected
