"""Choose which image to pull, and retry a push or pull that fails."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from hvd_ci.guest.retry import retried
from hvd_ci.recipe.recipe import Recipe
from hvd_ci.registry.client import access_remedy, has_registry, remote_digest
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput, Failed, Unavailable

_DENIED = ("unauthorized", "denied", "no basic auth", "authentication required", "forbidden")


class TransferFailed(Exception):
    """A push or pull ended with this error of the engine's."""


def with_retries(verb: str, reference: str, program: str, attempt: Callable[[], str]) -> str:
    """Run a push or pull, and try again unless it fails for want of a login."""

    def is_transient(error: Exception) -> bool:
        denied = any(words in str(error).lower() for words in _DENIED)
        return isinstance(error, TransferFailed) and not denied

    try:
        return retried(attempt, is_transient)
    except TransferFailed as error:
        remedy = "Check the registry." if is_transient(error) else access_remedy(reference, program)
        raise Unavailable(f"cannot {verb} {reference}: {error}", remedy) from error


def _digest_from_build_job(recipe: Recipe, path: Path) -> str:
    """Read this cell's digest from the output of `hvd-ci build --json`."""
    for file in sorted(path.rglob("*.json")) if path.is_dir() else [path]:
        try:
            # A build job that died early leaves an empty file, which fails only its own cells.
            for entry in json.loads(file.read_bytes().strip() or "[]"):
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
    """Return the `repository@digest` to pull, if any.

    A job that was handed digests uses exactly those, whatever it has.
    """
    if digests := os.environ.get("HVD_CI_DIGESTS"):
        return _digest_from_build_job(recipe, Path(digests))
    if have_it or not has_registry(recipe.repository):
        return None
    try:
        digest = remote_digest(recipe.reference, program)
    except Unavailable as error:
        progress.warn(f"building {recipe.cell.name} here, since {error.message}. {error.remedy}")
        return None
    return f"{recipe.repository}@{digest}" if digest else None
