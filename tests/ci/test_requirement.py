import json
import subprocess
from importlib import metadata
from types import SimpleNamespace

import pytest

from hvd_ci.ci.requirement import installed_requirement

COMMIT = "c" * 40


def git(folder, *arguments):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


@pytest.fixture
def installed_from(monkeypatch):
    def ask(record):
        found = SimpleNamespace(read_text=lambda _: record and json.dumps(record))
        monkeypatch.setattr(metadata, "distribution", lambda _: found)
        return installed_requirement()

    return ask


def from_git(url, commit=COMMIT, **more):
    return {"url": url, "vcs_info": {"vcs": "git", "commit_id": commit}, **more}


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (from_git("https://me:pw@example.com/a.git"), f"git+https://example.com/a.git@{COMMIT}"),
        (from_git("ssh://git@example.com:22/a.git"), f"git+https://example.com/a.git@{COMMIT}"),
        (
            from_git("https://example.com/a", subdirectory="b c"),
            f"git+https://example.com/a@{COMMIT}#subdirectory=b%20c",
        ),
        (
            {"url": "https://example.com/a.whl", "archive_info": {"hashes": {"sha256": "ab"}}},
            "https://example.com/a.whl#sha256=ab",
        ),
        ({"url": "https://example.com/a.zip", "archive_info": {}}, "https://example.com/a.zip"),
        ({"url": "https://example.com/a.zip?token=x", "archive_info": {}}, None),
        ({"url": "file:///somewhere/a.whl", "archive_info": {}}, None),
        ({"url": "file:///no/such/folder", "dir_info": {}}, None),
        ({"url": "https://example.com/a"}, None),
        (None, None),
    ],
)
def test_a_url_is_pinned_and_has_no_login_or_local_path(installed_from, record, expected):
    assert installed_from(record) == expected


def test_a_clone_is_named_by_a_remote_that_has_its_commit(installed_from, tmp_path):
    (clone := tmp_path / "my clone").mkdir()
    (clone / "pyproject.toml").touch()
    git(clone, "init", "-q")
    git(clone, "add", ".")
    git(clone, "commit", "-qm", "first")
    head = git(clone, "rev-parse", "HEAD")
    editable = {"url": clone.as_uri(), "dir_info": {"editable": True}}
    assert installed_from(editable) is None

    git(clone, "remote", "add", "origin", str(tmp_path))
    git(clone, "update-ref", "refs/remotes/origin/main", head)
    assert installed_from(editable) is None
    git(clone, "remote", "add", "fork", "git@example.com:me/hvd-ci.git")
    assert installed_from(editable) is None
    git(clone, "update-ref", "refs/remotes/fork/main", head)
    expected = f"git+https://example.com/me/hvd-ci.git@{head}"
    assert installed_from(editable) == expected

    (clone / "unpacked").mkdir()
    assert installed_from({"url": (clone / "unpacked").as_uri(), "dir_info": {}}) is None
    git(clone, "commit", "-qm", "not pushed", "--allow-empty")
    assert installed_from(editable) is None
    assert installed_from(from_git(clone.as_uri(), head)) == expected
