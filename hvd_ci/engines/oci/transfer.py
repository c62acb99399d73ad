"""Which image to pull, and what to do when a registry fails."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from hvd_ci.guest.retry import retried
from hvd_ci.registry.client import has_registry, remote_digest
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput, Failed, Unavailable

if TYPE_CHECKING:
    from hvd_ci.recipe.recipe import Recipe

_DENIED = ("unauthorized", "denied", "no basic auth", "authentication required")


class Broken(Exception):
    """A push or pull ended with this error of the engine's."""


def persist(action: str, program: str, attempt: Callable[[], str]) -> str:
    """Try again, unless it is for want of a login."""

    def may_pass(error: Exception) -> bool:
        return isinstance(error, Broken) and not any(w in str(error).lower() for w in _DENIED)

    try:
        return retried(attempt, may_pass)
    except Broken as error:
        log_in = f"Run `{program} login` for that registry."
        remedy = "Check the registry." if may_pass(error) else log_in
        raise Unavailable(f"cannot {action}: {error}", remedy) from error


def require_registry(repository: str) -> None:
    if not has_registry(repository):
        raise BadInput(
            f"--push needs a registry, and the image is just `{repository}`",
            "Set `image` in the matrix, or HVD_CI_IMAGE, to registry.example.com/team/name.",
        )


def is_pull_request() -> bool:
    """Its code is not merged, so it gets no tag that others follow."""
    env = os.environ
    on_github = env.get("GITHUB_EVENT_NAME", "").startswith(("pull_request", "merge_group"))
    on_buildkite = env.get("BUILDKITE_PULL_REQUEST", "false") not in ("false", "")
    return on_github or on_buildkite or bool(env.get("CI_MERGE_REQUEST_IID"))


def _handed_over(recipe: Recipe, path: Path) -> str:
    """The digest that a build job gave for this cell."""
    for file in sorted(path.rglob("*.json")) if path.is_dir() else [path]:
        try:
            for entry in json.loads(file.read_bytes()):
                if entry["name"] == recipe.cell.name and entry.get("digest"):
                    return str(entry["digest"])
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise BadInput(
                f"{file} is not the output of `hvd-ci build --json`", "Correct HVD_CI_DIGESTS."
            ) from error
    raise Failed(
        "HVD_CI_DIGESTS has no digest for this cell, and with it set nothing is built",
        "See why the cell's build job failed.",
    )


def to_pull(recipe: Recipe, program: str, have_it: bool) -> str | None:
    """`repository@digest`. A job that was handed digests uses exactly those, whatever it has."""
    if digests := os.environ.get("HVD_CI_DIGESTS"):
        return _handed_over(recipe, Path(digests))
    if have_it or not has_registry(recipe.repository):
        return None
    try:
        digest = remote_digest(recipe.reference, program)
    except Unavailable as error:
        progress.warn(f"building {recipe.cell.name} here, since {error.message}")
        return None
    return f"{recipe.repository}@{digest}" if digest else None
