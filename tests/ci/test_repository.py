import subprocess

import pytest

from hvd_ci.ci.repository import api_root, client_for, current_branch
from hvd_ci.support.errors import BadInput, Unavailable


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("github.com", "https://api.github.com"),
        ("https://api.github.com/", "https://api.github.com"),
        ("https://example.ghe.com", "https://api.example.ghe.com"),
        ("git.example.com", "https://git.example.com/api/v3"),
        ("https://git.example.com:8443/api/v3/", "https://git.example.com:8443/api/v3"),
    ],
)
def test_the_api_is_found_from_the_site(given, expected):
    assert api_root(given) == expected


@pytest.mark.parametrize("given", ["http://example.com", "https://me:pw@example.com", "https://["])
def test_an_unsafe_address_is_refused(given):
    with pytest.raises(BadInput):
        api_root(given)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("GITHUB_API_URL", "GITHUB_REPOSITORY", "GH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    subprocess.run(["git", "init", "-qb", "topic"], check=True)
    return lambda url: subprocess.run(["git", "remote", "add", "origin", url], check=True)


@pytest.mark.parametrize(
    "remote",
    [
        "git@git.example.com:team/my.project.git",
        "ssh://git@git.example.com:2222/team/my.project",
        "https://me:secret@git.example.com/team/my.project.git/",
    ],
)
def test_the_repository_comes_from_the_remote_and_the_server_from_the_user(clone, remote):
    clone(remote)
    with pytest.raises(BadInput, match=r"--api-url https://git\.example\.com\."):
        client_for()
    repository = client_for(api_url="http://127.0.0.1:1")
    assert (repository.name, current_branch()) == ("team/my.project", "topic")
    assert "secret" not in repr(repository)


def test_what_is_missing_is_named(clone, tmp_path, monkeypatch):
    with pytest.raises(BadInput, match="--repo"):
        client_for(api_url="http://127.0.0.1:1")
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="GITHUB_TOKEN"):
        client_for("team/project", "http://127.0.0.1:1")
