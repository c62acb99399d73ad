"""Driving `docker build`, since the SDK has no BuildKit."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hvd_ci.support import processes, settings
from hvd_ci.support.errors import Unavailable

if TYPE_CHECKING:
    from hvd_ci.engines.log import BuildLog
    from hvd_ci.recipe.recipe import Recipe

_VERTEX = re.compile(r"#(\d+) \[(\S+) +\d+/\d+\] ")
_OUTPUT = re.compile(r"#(\d+) (\d+\.\d+ |ERROR)")
_OWN_STEP = re.compile(r" /hvd-ci/run\.py |/run/secrets/hvd-ci-mirrors")


def _environment() -> dict[str, str]:
    return {**os.environ, "DOCKER_BUILDKIT": "1"}


@cache
def require() -> None:
    if not shutil.which("docker"):
        raise Unavailable("there is no `docker` command on PATH", "Install Docker's client.")
    asked = subprocess.run(
        ["docker", "build", "--help"], env=_environment(), capture_output=True, check=False
    )
    if b"--secret" not in asked.stdout:
        raise Unavailable(
            "this `docker` command cannot build with BuildKit",
            "Install its buildx plugin (docker-buildx-plugin, or docker-buildx on Ubuntu).",
        )


def own_records(cache: Sequence[Mapping[str, Any]]) -> list[str]:
    """The build cache's records of hvd-ci's steps, and those on top, which would hold them."""
    own: set[str] = set()
    found = {record["ID"] for record in cache if _OWN_STEP.search(record["Description"])}
    while found:
        own |= found
        found = {r["ID"] for r in cache if own & {r.get("Parent"), *(r.get("Parents") or ())}} - own
    return sorted(own)


class _Follower:
    """Each step is a stage of its own, so BuildKit's output says which one runs."""

    def __init__(self, recipe: Recipe, log: BuildLog, exporting: str) -> None:
        self._steps = {step.id: step for step in recipe.steps}
        self._stages: dict[str, str] = {}
        self._log = log
        self._exporting = exporting
        self._failed = False

    def __call__(self, line: str) -> None:
        if self._failed:
            return
        if vertex := _VERTEX.match(line):
            self._stages[vertex[1]] = vertex[2]
        elif output := _OUTPUT.match(line):
            stage = self._stages.get(output[1], "")
            if output[2] == "ERROR":
                # Stages run side by side, and those that fail later were only cancelled.
                self._log.step, self._failed = self._steps.get(stage), True
            elif stage in self._steps:
                self._log.announce(self._steps[stage])
            elif stage == "tools":
                self._log.say("installing uv and py-rattler")
        elif line.rstrip().endswith(" exporting to image"):
            self._log.say(self._exporting)


def build(
    recipe: Recipe,
    arguments: Mapping[str, str],
    output: list[str],
    log: BuildLog,
    exporting: str = "writing the image",
) -> None:
    """Build from a private copy of the context, so that an edit meanwhile cannot get in."""
    with processes.scratch() as scratch:
        context, follower = scratch / "images", _Follower(recipe, log, exporting)
        recipe.write_context(context)
        build_folder(context, context / recipe.cell.name, arguments, output, log, follower)


def build_folder(
    context: Path,
    with_dockerfile: Path,
    arguments: Mapping[str, str],
    output: list[str],
    log: BuildLog,
    follower: Callable[[str], None] = lambda line: None,
) -> None:
    with processes.scratch() as scratch:
        mirrors = scratch / "mirrors"
        mirrors.write_text("".join(f"{k}={v}\n" for k, v in settings.mirrors().items()))
        secrets = {"ca": settings.ca_bundle(), "netrc": settings.netrc(), "mirrors": mirrors}

        argv = ["docker", "build", "--progress=plain", *output]
        argv += ["--file", str(with_dockerfile / "Dockerfile")]
        if network := os.environ.get("HVD_CI_BUILD_NETWORK"):
            argv += ["--network", network]
        for name, value in {"HVD_CI_BASE": settings.base_image(), **arguments}.items():
            argv += ["--build-arg", f"{name}={value}"]
        # Docker keeps these out of an image's history; with no value it reads the environment.
        argv += [f"--build-arg={name}" for name in settings.PROXIES if name in os.environ]
        argv += [f"--secret=id=hvd-ci-{name},src={path}" for name, path in secrets.items() if path]

        log.run([*argv, str(context)], _environment(), context, follower)
