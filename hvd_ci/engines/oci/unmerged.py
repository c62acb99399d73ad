"""Tell whether CI is testing unmerged code, which gets no tag that others follow."""

import json
import os
from contextlib import suppress
from pathlib import Path


def is_unmerged() -> bool:
    branch, default = _branch_and_default()
    return _is_pull_request() or bool(branch and default and branch != default)


def _is_pull_request() -> bool:
    env = os.environ
    on_github = env.get("GITHUB_EVENT_NAME", "").startswith(("pull_request", "merge_group"))
    on_buildkite = env.get("BUILDKITE_PULL_REQUEST", "false") not in ("false", "")
    return on_github or on_buildkite or bool(env.get("CI_MERGE_REQUEST_IID"))


def _branch_and_default() -> tuple[str | None, str | None]:
    """Return the branch that CI builds, and the default one. A git tag's run has no branch."""
    env = os.environ
    if env.get("GITHUB_REF_TYPE") == "branch":
        # A scheduled run's event may name no repository. It is always on the default branch.
        with suppress(KeyError, OSError, ValueError):
            event = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())
            return env["GITHUB_REF_NAME"], event["repository"]["default_branch"]
    if "BUILDKITE_BRANCH" in env and not env.get("BUILDKITE_TAG"):
        return env["BUILDKITE_BRANCH"], env.get("BUILDKITE_PIPELINE_DEFAULT_BRANCH")
    return env.get("CI_COMMIT_BRANCH"), env.get("CI_DEFAULT_BRANCH")
