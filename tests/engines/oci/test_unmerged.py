import json

import pytest

from hvd_ci.engines.oci.unmerged import is_unmerged

GITHUB = "GITHUB_EVENT_NAME=workflow_dispatch GITHUB_EVENT_PATH=event.json"
BUILDKITE = "BUILDKITE_PULL_REQUEST=false BUILDKITE_PIPELINE_DEFAULT_BRANCH=trunk"


@pytest.mark.parametrize(
    ("variables", "unmerged"),
    [
        ("", False),
        (f"{GITHUB} GITHUB_REF_TYPE=branch GITHUB_REF_NAME=trunk", False),
        (f"{GITHUB} GITHUB_REF_TYPE=branch GITHUB_REF_NAME=topic", True),
        (f"{GITHUB} GITHUB_REF_TYPE=tag GITHUB_REF_NAME=v1", False),
        ("GITHUB_EVENT_PATH=schedule.json GITHUB_REF_TYPE=branch GITHUB_REF_NAME=trunk", False),
        ("GITHUB_EVENT_NAME=merge_group", True),
        (f"{BUILDKITE} BUILDKITE_BRANCH=trunk", False),
        (f"{BUILDKITE} BUILDKITE_BRANCH=topic", True),
        (f"{BUILDKITE} BUILDKITE_BRANCH=v1 BUILDKITE_TAG=v1", False),
        (f"{BUILDKITE} BUILDKITE_BRANCH=trunk BUILDKITE_PULL_REQUEST=7", True),
        ("CI_DEFAULT_BRANCH=trunk CI_COMMIT_BRANCH=trunk", False),
        ("CI_DEFAULT_BRANCH=trunk CI_COMMIT_BRANCH=topic", True),
        ("CI_DEFAULT_BRANCH=trunk CI_COMMIT_TAG=v1", False),
        ("CI_DEFAULT_BRANCH=trunk CI_MERGE_REQUEST_IID=7", True),
    ],
)
def test_other_branches_are_unmerged(tmp_path, monkeypatch, variables, unmerged):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "event.json").write_text(json.dumps({"repository": {"default_branch": "trunk"}}))
    (tmp_path / "schedule.json").write_text(json.dumps({"schedule": "0 3 * * *"}))
    for each in variables.split():
        monkeypatch.setenv(*each.split("="))
    assert is_unmerged() is unmerged
