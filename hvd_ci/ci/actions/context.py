"""What GitHub Actions tells a step, and the files through which a step answers."""

import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hvd_ci.support.errors import BadInput


def variable(name: str) -> str:
    if not (value := os.environ.get(name)):
        raise BadInput(
            f"{name} is not set",
            "`hvd-ci github` is for the steps of the workflow that `hvd-ci init` writes. "
            "Elsewhere, run `hvd-ci test`.",
        )
    return value


def folder(name: str) -> Path:
    """Return `in`, which holds other jobs' artifacts, or a folder that becomes an artifact."""
    return Path(variable("RUNNER_TEMP"), name)


def is_hosted() -> bool:
    """Return whether this is one of GitHub's machines, which has a small disk and runs one job."""
    return os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted"


def event_name() -> str:
    return variable("GITHUB_EVENT_NAME")


def event() -> dict[str, Any]:
    return _object("GITHUB_EVENT_PATH", Path(variable("GITHUB_EVENT_PATH")).read_bytes())


def inputs() -> dict[str, Any]:
    return _object("HVD_CI_INPUTS", os.environ.get("HVD_CI_INPUTS") or "null")


def _object(source: str, text: str | bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(text) or {})
    except (ValueError, TypeError):
        raise BadInput(f"{source} does not give a JSON object") from None


def is_trusted() -> bool:
    """Return whether the code is the repository's own, and not a fork's or Dependabot's."""
    if os.environ.get("HVD_CI_SECRET_SOURCE") == "Dependabot":
        return False
    if not (pull_request := event().get("pull_request")):
        return True
    # A deleted fork has no `repo`.
    source = pull_request["head"].get("repo") or {}
    return source.get("full_name") == variable("GITHUB_REPOSITORY")


def append(name: str, text: str) -> None:
    """Add to the file that this variable names, such as GITHUB_STEP_SUMMARY."""
    with Path(variable(name)).open("a", encoding="utf-8") as file:
        file.write(text)


def set_values(name: str, values: Mapping[str, str]) -> None:
    """Set outputs or variables, through GITHUB_OUTPUT or GITHUB_ENV."""
    end = uuid.uuid4().hex
    append(name, "".join(f"{key}<<{end}\n{value}\n{end}\n" for key, value in values.items()))
