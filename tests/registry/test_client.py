import base64
import hashlib
import json
import os
import time
from urllib.parse import parse_qs

import pytest

from hvd_ci.registry.client import has_registry, remote_digest
from hvd_ci.support.errors import BadInput, Unavailable
from tests.registry_server import OCI_MANIFEST, PASSWORD, USER

DIGEST = "sha256:" + "ab" * 32
FOUND = (200, {"Docker-Content-Digest": DIGEST}, b"")


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr(time, "sleep", waited.append)
    return waited


@pytest.fixture
def docker_config(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (tmp_path / "config.json").write_text("{}")
    return tmp_path / "config.json"


def host_of(url):
    return url.removeprefix("http://")


@pytest.mark.parametrize(
    ("repository", "expected"),
    [
        ("hvd-ci", False),
        ("team/hvd-ci", False),
        ("hvd.ci", False),
        ("example.com/hvd-ci", True),
        ("localhost/hvd-ci", True),
        ("box:5000/team/hvd-ci", True),
    ],
)
def test_has_registry(repository, expected):
    assert has_registry(repository) is expected


@pytest.mark.parametrize("reference", ["hvd-ci:1", "127.0.0.1:1/Team/x:1", "127.0.0.1:1/x:a?b"])
def test_a_bad_reference_is_refused(reference):
    with pytest.raises(BadInput, match="HVD_CI_IMAGE"):
        remote_digest(reference)


def test_a_real_registry_gives_the_digest_of_what_it_has(registry):
    for media_type in (OCI_MANIFEST, "application/vnd.docker.distribution.manifest.v2+json"):
        pushed = registry.put(f"{registry.host}/team/cells:key", media_type)
        assert remote_digest(f"{registry.host}/team/cells:key") == pushed
        assert remote_digest(f"{registry.host}/team/cells@{pushed}") == pushed
    assert remote_digest(f"{registry.host}/team/cells:other") is None
    assert remote_digest(f"{registry.host}/nothing:key") is None


def test_a_real_registry_with_a_password(private_registry):
    reference = f"{private_registry.host}/cells:key"
    pushed = private_registry.put(reference)
    with pytest.raises(Unavailable, match="docker login"):
        remote_digest(reference)
    private_registry.log_in("wrong-secret")
    with pytest.raises(Unavailable, match="docker login") as refusal:
        remote_digest(reference)
    assert "wrong-secret" not in str(refusal.value)
    private_registry.log_in()
    assert remote_digest(reference) == pushed
    assert remote_digest(f"{reference}2") is None


def test_the_password_can_come_from_a_helper(private_registry, tmp_path, monkeypatch):
    reference = f"{private_registry.host}/cells:key"
    pushed = private_registry.put(reference)
    private_registry.docker_config.write_text(
        json.dumps({"credHelpers": {private_registry.host: "tests"}})
    )
    with pytest.raises(Unavailable, match="docker-credential-tests not installed"):
        remote_digest(reference)
    helper = tmp_path / "docker-credential-tests"
    reply = json.dumps({"Username": USER, "Secret": PASSWORD})
    helper.write_text(f"#!/bin/sh\ncat >/dev/null\nprintf %s '{reply}'\n")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert remote_digest(reference) == pushed


def token_registry(serve, issue, holder=FOUND, realm=None, header="{}"):
    realm = realm or f"{serve(issue)}/token"
    challenge = f'Bearer realm="{realm}",service="cells",scope="repository:a/b:pull,push"'

    def answer(request):
        if request.headers["Authorization"] == "Bearer granted":
            return holder
        return 401, {"WWW-Authenticate": header.format(challenge)}, b""

    return host_of(serve(answer))


@pytest.mark.parametrize("key", ["token", "access_token"])
def test_a_password_is_traded_for_a_token(serve, docker_config, key):
    basic = base64.b64encode(b"me:secret").decode()

    def issue(request):
        asked = request.query == {"service": "cells", "scope": "repository:a/b:pull"}
        known = request.headers["Authorization"] == f"Basic {basic}"
        return (200, {}, {key: "granted"}) if asked and known else (401, {}, b"")

    host = token_registry(serve, issue)
    with pytest.raises(Unavailable, match="docker login"):
        remote_digest(f"{host}/a/b:1")
    docker_config.write_text(json.dumps({"auths": {host: {"auth": basic}}}))
    assert remote_digest(f"{host}/a/b:1") == DIGEST


def test_an_identity_token_is_traded_for_a_token(serve, docker_config):
    def issue(request):
        known = parse_qs(request.body.decode()).get("refresh_token") == ["mine"]
        return (200, {}, {"access_token": "granted"}) if known else (401, {}, b"")

    host = token_registry(serve, issue)
    docker_config.write_text(json.dumps({"auths": {host: {"identitytoken": "mine"}}}))
    assert remote_digest(f"{host}/a/b:1") == DIGEST


def test_a_repository_hidden_from_a_token_is_absent(serve, docker_config):
    host = token_registry(serve, lambda _: (200, {}, {"token": "granted"}), (401, {}, b""))
    assert remote_digest(f"{host}/a/b:1") is None


def test_a_repository_that_is_forbidden_to_a_token_is_not_absent(serve, docker_config):
    host = token_registry(serve, lambda _: (200, {}, {"token": "granted"}), (403, {}, b""))
    with pytest.raises(Unavailable, match="denies access to a/b"):
        remote_digest(f"{host}/a/b:1")


@pytest.mark.parametrize("header", ['{}, Basic realm="Gitea"', 'basic realm="a, Bearer b",{}'])
def test_each_challenge_is_read_apart(serve, docker_config, header):
    host = token_registry(serve, lambda _: (200, {}, {"token": "granted"}), header=header)
    assert remote_digest(f"{host}/a/b:1") == DIGEST


@pytest.mark.parametrize("engine", ["", "auto", "podman"])
def test_podmans_login_serves_unless_docker_is_named(
    private_registry, tmp_path, monkeypatch, engine
):
    reference = f"{private_registry.host}/cells:key"
    pushed = private_registry.put(reference)
    private_registry.log_in()
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(tmp_path / "auth.json"))
    private_registry.docker_config.rename(tmp_path / "auth.json")
    # A stale login of the other program must not come first.
    if engine == "podman":
        private_registry.log_in("stale")
    monkeypatch.setenv("HVD_CI_ENGINE", engine)
    assert remote_digest(reference) == pushed
    with pytest.raises(Unavailable, match="docker login"):
        remote_digest(reference, "docker")


def test_a_login_service_must_be_secure_and_give_a_token(serve, docker_config):
    with pytest.raises(Unavailable, match="not HTTPS"):
        remote_digest(f"{token_registry(serve, None, realm='ftp://127.0.0.1/token')}/a/b:1")
    with pytest.raises(Unavailable, match="gave no token"):
        remote_digest(f"{token_registry(serve, lambda _: (200, {}, b'<html>'))}/a/b:1")


def test_passing_faults_are_waited_out(serve, waits):
    replies = [(429, {"Retry-After": 7}, b""), (429, {}, b""), None, FOUND]
    host = host_of(serve(lambda _: replies.pop(0)))
    assert remote_digest(f"{host}/a:1") == DIGEST
    assert waits == [7, 1, 2]


@pytest.mark.parametrize(("headers", "expected"), [({}, [0.5, 1, 2]), ({"Retry-After": 9000}, [])])
def test_a_lasting_limit_is_an_error_and_not_an_absent_image(serve, waits, headers, expected):
    with pytest.raises(Unavailable, match="429"):
        remote_digest(f"{host_of(serve(lambda _: (429, headers, b'')))}/a:1")
    assert waits == expected


def test_the_digest_is_computed_where_the_header_is_missing(serve):
    manifest = b'{"schemaVersion": 2}'
    host = host_of(serve(lambda _: (200, {}, manifest)))
    assert remote_digest(f"{host}/a:1") == f"sha256:{hashlib.sha256(manifest).hexdigest()}"
    with pytest.raises(Unavailable, match="does not answer as a registry"):
        remote_digest(f"{host_of(serve(lambda _: (200, {}, b'<html>')))}/a:1")
