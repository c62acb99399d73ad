"""Run `docker build`, and manage BuildKit's cache.

The SDK cannot build with BuildKit: https://github.com/docker/docker-py/issues/2230
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache, cached_property, partial
from typing import Any

import docker

from hvd_ci.engines.docker.errors import engine_errors
from hvd_ci.engines.docker.images import has_containerd_store
from hvd_ci.engines.log import BuildLog, StepFailed
from hvd_ci.engines.oci import builds
from hvd_ci.engines.oci.builds import Build
from hvd_ci.support import settings
from hvd_ci.support.cache_use import CacheEntry
from hvd_ci.support.errors import Unavailable

_VERTEX = re.compile(r"#(\d+) \[(\S+) +\d+/\d+\] ")
_OUTPUT = re.compile(r"#(\d+) (\d+\.\d+ |ERROR)")
_STEP_FAILED = re.compile(r"(?!#).*(executor failed running|did not complete successfully)")
_OWN_STEP = re.compile(r" /hvd-ci/run\.py |/run/secrets/hvd-ci-mirrors")


def _environment() -> dict[str, str]:
    # An attestation holds the time, so the same build would make another image on each run:
    # https://github.com/moby/buildkit/issues/5894
    return {**os.environ, "DOCKER_BUILDKIT": "1", "BUILDX_NO_DEFAULT_ATTESTATIONS": "1"}


@cache
def require() -> None:
    """Raise `Unavailable` unless the `docker` command can build with BuildKit."""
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


def _parents(record: Mapping[str, Any]) -> set[str | None]:
    # Docker 23 to 28 write the key with a space before it.
    listed = record.get("Parents") or record.get(" Parents") or ()
    return {record.get("Parent"), *listed}


def own_records(cache: Sequence[Mapping[str, Any]]) -> list[str]:
    """List the build cache's records of hvd-ci's steps, and those on top, which hold them."""
    own: set[str] = set()
    new = {record["ID"] for record in cache if _OWN_STEP.search(record["Description"])}
    while new:
        own |= new
        new = {record["ID"] for record in cache if own & _parents(record)} - own
    return sorted(own)


def _last_use(record: Mapping[str, Any]) -> float:
    # Python 3.10 reads neither nanoseconds nor a Z.
    moment = re.sub(r"\.\d+", "", record["LastUsedAt"] or record["CreatedAt"])
    return datetime.fromisoformat(moment.replace("Z", "+00:00")).timestamp() + 1


class _BuildKitProgress:
    """Reads from BuildKit's output which step runs. Each step is a stage of its own."""

    def __init__(self, build: Build, log: BuildLog) -> None:
        self._steps = {step.id: step for step in build.recipe.steps} if build.recipe else {}
        self._stages: dict[str, str] = {}
        self._log = log
        self._exporting = build.exporting
        self._failed = False
        # An old Docker shows a shared step to one build only, so the others cannot say why.
        self.failed_elsewhere = False

    def __call__(self, line: str) -> None:
        if self._failed or not self._steps:
            return
        if _STEP_FAILED.match(line):
            self.failed_elsewhere = True
        elif vertex := _VERTEX.match(line):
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


class BuildKit:
    """Docker's `BuildTool`."""

    shares_steps = True

    def __init__(self, client: docker.DockerClient) -> None:
        self._client = client
        self._no_cache = False

    def require(self) -> None:
        require()

    @contextmanager
    def no_cache(self) -> Iterator[None]:
        self._no_cache = True
        try:
            yield
        finally:
            self._no_cache = False

    @cached_property
    def has_containerd_store(self) -> bool:
        with engine_errors():
            return has_containerd_store(self._client.info())

    @cached_property
    def _default_builder(self) -> str:
        """The builder with the context's name. Any other sees none of the engine's images."""
        argv = ["docker", "context", "inspect", "--format={{.Name}}"]
        return subprocess.run(argv, capture_output=True, text=True, check=False).stdout.strip()

    def _output(self, build: Build) -> list[str]:
        if build.out:
            # Docker reads this option as a row of CSV.
            return ['--output=type=local,"dest={}"'.format(str(build.out).replace('"', '""'))]
        # That store compresses each layer at once, on one core, whether or not it is ever pushed.
        return ["--output=type=image,compression-level=1"] if self.has_containerd_store else []

    def build(self, build: Build, log: BuildLog) -> None:
        argv = ["docker", "build", "--progress=plain", *self._output(build)]
        # This also gives the build empty cache mounts, which hold downloads and objects.
        argv += ["--no-cache"] if self._no_cache else []
        # Docker keeps these out of an image's history; with no value it reads the environment.
        argv += [f"--build-arg={name}" for name in settings.PROXIES if name in os.environ]
        env = {**_environment(), "BUILDX_BUILDER": self._default_builder}
        with builds.options(build) as options:
            argv += [*options, "."]
            try:
                log.run(argv, env, build.context, follower := _BuildKitProgress(build, log))
            except StepFailed:
                if not follower.failed_elsewhere:
                    raise
                with log.cancellation.key_lock("docker-failed-step"):
                    log.run(argv, env, build.context, _BuildKitProgress(build, log))

    def _records(self) -> list[dict[str, Any]]:
        """List the build cache.

        The SDK's `df` also sizes containers, and fails if one is removed meanwhile.
        """
        api = self._client.api
        with engine_errors():
            url = f"{api.base_url}/v{api.api_version}/system/df"
            reply = api.get(
                url, params={"type": "build-cache", "verbose": "1"}, timeout=api.timeout
            )
            reply.raise_for_status()
            usage = reply.json()
        # The first is Docker 29's.
        return (usage.get("BuildCacheUsage") or {}).get("Items") or usage.get("BuildCache") or []

    def build_cache(self) -> list[CacheEntry]:
        records = self._records()
        own = set(own_records(records))
        return [
            CacheEntry(_last_use(it), {it["ID"]: it["Size"]}, partial(self._prune, [it["ID"]]))
            for it in records
            # A shared record is a layer of an image.
            if it["ID"] in own and not it["Shared"]
        ]

    def _prune(self, ids: Sequence[str]) -> None:
        # Of all its filters, only `id` takes a pattern.
        ours: Any = {"id": "|".join(ids)}
        with engine_errors():
            self._client.api.prune_builds(filters=ours, all=True)

    def prune(self, everything: bool) -> None:
        with engine_errors():
            self._client.images.prune({"dangling": True, "label": "hvd-ci.cell"})
            if everything and (ids := own_records(self._records())):
                self._prune(ids)
