"""Debian's real `docker-registry` on loopback, as fixtures.

Import `registry` or `private_registry` into a conftest. Both point DOCKER_CONFIG at a folder
of their own; `private_registry.log_in()` puts the password there.
"""

import base64
import contextlib
import hashlib
import json
import os
import shutil
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
import requests
import yaml

USER = "builder"
PASSWORD = "pässword:with a colon"
OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


@dataclass(frozen=True)
class Registry:
    host: str
    docker_config: Path
    private: bool

    def log_in(self, password=PASSWORD):
        auth = base64.b64encode(f"{USER}:{password}".encode()).decode()
        self.docker_config.write_text(json.dumps({"auths": {self.host: {"auth": auth}}}))

    def put(self, reference, media_type=OCI_MANIFEST, layers=()):
        """Upload an image whose `layers` only its configuration names. Returns its digest."""
        repository, _, tag = reference.removeprefix(f"{self.host}/").partition(":")
        url = f"http://{self.host}/v2/{repository}"
        config = json.dumps({"comment": reference, "rootfs": {"diff_ids": layers}}).encode()
        manifest = {
            "schemaVersion": 2,
            "mediaType": media_type,
            "config": {
                "mediaType": "application/vnd.oci.image.config.v1+json",
                "digest": _digest(config),
                "size": len(config),
            },
            "layers": [],
        }
        body = json.dumps(manifest).encode()
        with requests.Session() as session:
            session.trust_env = False
            session.auth = (USER.encode(), PASSWORD.encode()) if self.private else None
            upload = session.post(f"{url}/blobs/uploads/").headers["Location"]
            session.put(upload, params={"digest": _digest(config)}, data=config).raise_for_status()
            session.put(
                f"{url}/manifests/{tag}", data=body, headers={"Content-Type": media_type}
            ).raise_for_status()
        return _digest(body)


def _digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _program(name, package):
    return shutil.which(name) or pytest.skip(f"{name} is not installed (Debian: {package})")


@contextlib.contextmanager
def running_registry(folder, *, private):
    program = _program("docker-registry", "docker-registry")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "http": {"addr": f"127.0.0.1:{port}"},
    }
    if private:
        passwords = folder / "htpasswd"
        subprocess.run(
            [_program("htpasswd", "apache2-utils"), "-Bic", passwords, USER],
            input=PASSWORD.encode(), check=True, capture_output=True,
        )  # fmt: skip
        settings["auth"] = {"htpasswd": {"realm": "tests", "path": str(passwords)}}
    (folder / "registry.yml").write_text(yaml.safe_dump(settings))
    (folder / "config.json").write_text("{}")
    log = folder / "registry.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            [program, "serve", folder / "registry.yml"], stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 60
        while "listening on" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        yield Registry(f"127.0.0.1:{port}", folder / "config.json", private)
    finally:
        server.kill()
        server.wait()
        # Real images are gigabytes, and pytest keeps its last three runs.
        shutil.rmtree(folder / "data", ignore_errors=True)


def _fixture(tmp_path_factory, monkeypatch, private):
    folder = tmp_path_factory.mktemp("registry")
    # The CLI looks for buildx under DOCKER_CONFIG too.
    (folder / "cli-plugins").symlink_to(_docker_folder() / "cli-plugins")
    monkeypatch.setenv("DOCKER_CONFIG", str(folder))
    with running_registry(folder, private=private) as server:
        yield server


def _docker_folder():
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")


@pytest.fixture
def registry(tmp_path_factory, monkeypatch):
    yield from _fixture(tmp_path_factory, monkeypatch, private=False)


@pytest.fixture
def private_registry(tmp_path_factory, monkeypatch):
    yield from _fixture(tmp_path_factory, monkeypatch, private=True)
