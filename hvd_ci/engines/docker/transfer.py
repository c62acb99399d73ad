"""Pushing and pulling, with the user's Docker credentials."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import docker

from hvd_ci.engines.docker.containers import engine_errors
from hvd_ci.guest.build.retry import retried
from hvd_ci.registry.client import has_registry, remote_digest
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput, Failed, Unavailable

if TYPE_CHECKING:
    from hvd_ci.engines.log import BuildLog
    from hvd_ci.recipe.recipe import Recipe

_DENIED = ("unauthorized", "denied", "no basic auth", "authentication required")


class _Interrupted(Unavailable):
    """The registry failed, and not for want of a login."""


def _follow(action: str, start: Callable[[], Iterable[dict[str, Any]]], log: BuildLog) -> str:
    """Read a stream to its end, since the SDK leaves errors inside it. Returns any digest in it."""

    def read() -> str:
        digest, error = "", ""
        with engine_errors():
            for event in start():
                log.cancellation.check()
                error = event.get("error", error)
                status = event.get("status", "")
                if "digest: sha256:" in status.lower():
                    digest = next(word for word in status.split() if word.startswith("sha256:"))
                if not event.get("progressDetail"):
                    log.write(f"{event.get('id', '')} {status or error}\n")
        if any(word in error.lower() for word in _DENIED):
            raise Unavailable(f"cannot {action}: {error}", "Run `docker login` for that registry.")
        if error:
            raise _Interrupted(f"cannot {action}: {error}", "Check the registry.")
        return digest

    return retried(read, lambda error: isinstance(error, _Interrupted))


def require_registry(repository: str) -> None:
    if not has_registry(repository):
        raise BadInput(
            f"--push needs a registry, and the image is just `{repository}`",
            "Set `image` in the matrix, or HVD_CI_IMAGE, to registry.example.com/team/name.",
        )


def send(client: docker.DockerClient, reference: str, log: BuildLog) -> str:
    repository, tag = reference.rsplit(":", 1)
    digest = _follow(
        f"push {reference}", lambda: client.api.push(repository, tag, stream=True, decode=True), log
    )
    if not digest:
        raise Unavailable(f"the registry did not confirm {reference}")
    return f"{repository}@{digest}"


def push(client: docker.DockerClient, recipe: Recipe, log: BuildLog) -> str:
    log.say("pushing")
    pinned = send(client, recipe.reference, log)
    send(client, f"{recipe.repository}:{recipe.cell.name}", log)
    return pinned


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


def _in_registry(recipe: Recipe) -> str | None:
    try:
        digest = has_registry(recipe.repository) and remote_digest(recipe.reference)
    except Unavailable as error:
        progress.warn(f"building {recipe.cell.name} here, since {error.message}")
        return None
    return f"{recipe.repository}@{digest}" if digest else None


def pull(client: docker.DockerClient, recipe: Recipe, log: BuildLog, have_it: bool) -> str | None:
    # A job that was handed digests uses exactly those, whatever else it has.
    digests = os.environ.get("HVD_CI_DIGESTS")
    if have_it and not digests:
        return None
    pinned = _handed_over(recipe, Path(digests)) if digests else _in_registry(recipe)
    if not pinned:
        return None
    log.say(f"pulling {pinned}")
    _follow(f"pull {pinned}", lambda: client.api.pull(pinned, stream=True, decode=True), log)
    with engine_errors():
        if client.images.get(pinned).labels.get("hvd-ci.key") != recipe.key:
            raise Failed(
                f"{pinned} was not built from this cell's lock and sources",
                "Build and push it again, with the same commit and HVD_CI_BASE as here.",
            )
        client.api.tag(pinned, recipe.repository, recipe.short_key)
    return pinned
