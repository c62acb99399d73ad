"""A job's login, with real Docker and a registry."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from hvd_ci.ci.actions.login import logged_in
from hvd_ci.registry.client import remote_digest
from hvd_ci.support.errors import BadInput, Unavailable
from tests.registry_server import PASSWORD, USER

# Keeps a password as a desktop's keyring does, outside DOCKER_CONFIG.
KEYRING = """#!/bin/bash
case $1 in
  store) cat >> "$HOME/keyring" ;;
  list) echo '{}' ;;
  get) echo "credentials not found in native keychain"; exit 1 ;;
esac
"""


def program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def docker(*arguments):
    return subprocess.check_output(["docker", *arguments], text=True).strip()


@pytest.fixture
def runner(step, tmp_path, private_registry, monkeypatch):
    """A runner with keyrings, whose Docker settings are in its home folder."""
    for name in ("keyring", "secretservice", "pass"):
        program(tmp_path / f"bin/docker-credential-{name}", KEYRING)
    monkeypatch.delenv("DOCKER_CONFIG")
    step.set(
        PATH=f"{tmp_path}/bin:{os.environ['PATH']}", HOME=tmp_path,
        HVD_CI_IMAGE=f"{private_registry.host}/cells", HVD_CI_REGISTRY_USER=USER,
        HVD_CI_REGISTRY_PASSWORD=PASSWORD,
    )  # fmt: skip


@pytest.mark.engine
@pytest.mark.parametrize("keyring", ["credsStore", "credHelpers", "found by Docker"])
def test_the_context_and_plugins_stay_and_the_password_goes(
    step, runner, tmp_path, private_registry, monkeypatch, keyring
):
    engine = docker("info", "--format", "{{.ID}}")
    address = docker("context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    docker("context", "create", "ours", "--docker", f"host={address}")
    docker("context", "use", "ours")
    about = json.dumps({"SchemaVersion": "0.1.0", "Vendor": "plugin of ours"})
    program(tmp_path / ".docker/cli-plugins/docker-ours", f"#!/bin/bash\necho '{about}'\n")
    file = tmp_path / ".docker/config.json"
    settings = json.loads(file.read_text())
    if keyring == "credsStore":
        settings |= {keyring: "keyring", "auths": {private_registry.host: {}, "example.com": {}}}
    elif keyring == "credHelpers":
        settings[keyring] = {private_registry.host: "keyring", "example.com": "keyring"}
    file.write_text(json.dumps(settings))
    digest = private_registry.put(f"{private_registry.host}/cells:1")

    with pytest.raises(KeyboardInterrupt), logged_in("docker"):
        assert docker("info", "--format", "{{.ID}}") == engine
        assert "plugin of ours" in docker("ours")
        assert remote_digest(f"{private_registry.host}/cells:1") == digest
        assert PASSWORD not in os.environ.values()
        seen = json.loads(Path(os.environ["DOCKER_CONFIG"], "config.json").read_text())
        raise KeyboardInterrupt
    assert not (tmp_path / "keyring").exists() and not any(step.temp.iterdir())
    others = None if keyring == "found by Docker" else {"example.com": "keyring"}
    assert (seen["currentContext"], seen.get("credHelpers")) == ("ours", others)
    assert json.loads(file.read_text()) == settings
    assert (tmp_path / ".docker/cli-plugins/docker-ours").exists()


@pytest.mark.engine("podman")
def test_podman_logs_in_too(step, private_registry):
    image = f"{private_registry.host}/cells"
    step.set(HVD_CI_IMAGE=image, HVD_CI_REGISTRY_USER=USER, HVD_CI_REGISTRY_PASSWORD=PASSWORD)
    digest = private_registry.put(f"{image}:1")
    with logged_in("podman"):
        assert remote_digest(f"{image}:1", "podman") == digest
    assert not any(step.temp.iterdir())


@pytest.mark.engine
def test_a_wrong_password_or_image_is_explained_and_a_fork_needs_neither(step, runner):
    step.set(HVD_CI_REGISTRY_PASSWORD="wrong")
    with pytest.raises(Unavailable, match="HVD_CI_REGISTRY_PASSWORD"), logged_in("docker"):
        pass
    step.set(HVD_CI_REGISTRY_PASSWORD="x", HVD_CI_IMAGE="")
    with pytest.raises(BadInput, match="names no registry"), logged_in("docker"):
        pass
    with logged_in("docker"):
        assert "DOCKER_CONFIG" not in os.environ
