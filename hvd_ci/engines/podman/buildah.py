"""Run `podman build`, which is Buildah, and manage its cache."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from hvd_ci.builders.step import RECORDS
from hvd_ci.engines.log import BuildLog
from hvd_ci.engines.oci import builds
from hvd_ci.engines.oci.builds import Build
from hvd_ci.engines.podman.cache_keys import STAGE_LABEL, Rewriter
from hvd_ci.engines.podman.cli import podman
from hvd_ci.engines.podman.images import PodmanImages, local_name, remote_name
from hvd_ci.recipe.recipe import Recipe
from hvd_ci.support import dockerfile, processes
from hvd_ci.support.cache_use import CacheEntry
from hvd_ci.support.dockerfile import Instruction
from hvd_ci.support.errors import Unavailable
from hvd_ci.support.files import remove_tree, write_atomically

_STEP = re.compile(r"(?:\[\d+/\d+\] )?STEP \d+/\d+: (?:FROM .* AS (\S+)$|(\w+))")
_LOCK_MOUNT = re.compile(rf"from={RECORDS.step},source=(/\S+?/build)/")
_FIRST_GENERATION = "0" * 32


class _BuildahProgress:
    """Reads from Buildah's output which step runs. It runs one stage at a time."""

    def __init__(self, recipe: Recipe | None, log: BuildLog) -> None:
        self._steps = {step.id: step for step in recipe.steps} if recipe else {}
        self._log = log
        self._stage = ""
        self._running = False

    def __call__(self, line: str) -> None:
        if not self._steps:
            return
        if step := _STEP.match(line.rstrip()):
            self._stage, self._running = step[1] or self._stage, step[2] == "RUN"
            self._log.step = self._steps.get(self._stage)
        elif self._running:
            self._running = False
            if line.startswith("--> Using cache"):
                return
            if self._log.step:
                self._log.announce(self._log.step)
            elif self._stage == "tools":
                self._log.say("installing uv and py-rattler")


def _shared_stages(build: Build, recipe: Recipe) -> list[str]:
    """List the stages that this build needs, and that a parallel one may need too."""
    if not build.target:
        return [recipe.last_download] if recipe.extensions else []
    step = recipe.step(build.target.replace("extension-", "compile-", 1))
    needs = (each for each in recipe.needed_for(step, compiling=False) if each.id in step.needs)
    return [each.id for each in needs if each.id != RECORDS.step]


def _lock_folder(instructions: list[Instruction]) -> str | None:
    """Return the folder from which steps mount their parts of the lock, if any does."""
    flags = (flag for each in instructions for flag in each.flags)
    return next((mount[1] for mount in map(_LOCK_MOUNT.search, flags) if mount), None)


def _mounting_lock_from_context(run: Instruction) -> Instruction:
    return run.with_flags(_LOCK_MOUNT.sub("source=_lock/", flag) for flag in run.flags)


class Buildah:
    """Podman's `BuildTool`."""

    shares_steps = False

    def __init__(self, images: PodmanImages) -> None:
        self._images = images
        # Buildah keeps cache mounts in its temporary folder, which has to be on a disk like this.
        self._folder = images.storage() / "hvd-ci"

    def require(self) -> None:
        """Do nothing: every Podman can build."""

    @contextmanager
    def no_cache(self) -> Iterator[None]:
        """Start a new generation of layers and cache mounts.

        `--no-cache` would keep the cache mounts, and later builds might take the old layers.
        """
        write_atomically(self._folder / "generation", uuid.uuid4().hex)
        yield

    def _generation(self) -> str:
        with suppress(OSError, ValueError):
            return uuid.UUID((self._folder / "generation").read_text()).hex
        return _FIRST_GENERATION

    def build(self, build: Build, log: BuildLog) -> None:
        try:
            instructions = dockerfile.parse(build.dockerfile.read_text())
        except OSError as error:
            raise Unavailable.from_os_error(error) from error
        if build.recipe and (folder := _lock_folder(instructions)):
            # Side by side, each would make the same layers, and they would not be shared.
            with log.cancellation.key_lock("podman-layers"):
                instructions = self._export_lock(build, instructions, folder, log)
                for stage in _shared_stages(build, build.recipe):
                    shared = replace(build, target=stage, name=None, out=None, labels={})
                    self._run(shared, instructions, log)
        self._run(build, instructions, log)

    def _export_lock(
        self, build: Build, instructions: list[Instruction], folder: str, log: BuildLog
    ) -> list[Instruction]:
        """Put the parts of the lock in the context, and return steps that mount them from there.

        Cells then share the layers that they can. To Buildah, a file in a stage has changed
        whenever anything in that stage has.
        """
        stage = dockerfile.parse(f"FROM scratch AS _lock\nCOPY --from={RECORDS.step} {folder} /")
        parts = replace(build, target="_lock", name=None, out=build.context / "_lock", labels={})
        self._run(parts, [*instructions, *stage], log)
        return [
            _mounting_lock_from_context(each) if each.keyword == "RUN" else each
            for each in instructions
        ]

    def _run(self, build: Build, instructions: list[Instruction], log: BuildLog) -> None:
        @cache
        def find_image(reference: str) -> tuple[str, str]:
            name = self._images.exact(reference)
            return (name, self._images.id_of(name)) if name else (remote_name(reference), "")

        generation = self._generation()
        text = Rewriter(
            build.context, build.all_arguments, generation, find_image, labelled=bool(build.recipe)
        ).rewrite(instructions)
        temporary = self._folder / generation
        temporary.mkdir(parents=True, exist_ok=True)
        argv = ["podman", "build", "--layers", "--format=docker", "--pull=missing"]
        # A path would be cut at its first comma.
        argv += ["--output=type=local,dest=out"] if build.out else []
        try:
            with processes.scratch() as scratch:
                (rewritten := scratch / "Dockerfile").write_text(text)
                name = build.name and local_name(build.name)
                with builds.options(replace(build, dockerfile=rewritten, name=name)) as options:
                    argv += [*options, str(build.context.absolute())]
                    env = {**os.environ, "TMPDIR": str(temporary)}
                    log.run(argv, env, scratch, _BuildahProgress(build.recipe, log))
                if build.out:
                    shutil.copytree(scratch / "out", build.out, symlinks=True, dirs_exist_ok=True)
        except BaseException:
            with suppress(Unavailable):
                self.remove_abandoned()
            raise

    def remove_abandoned(self) -> None:
        """Remove the working containers of builds that were killed.

        They have no label, but their settings name our file of secrets, which goes with its build.
        """
        for path in self._images.storage().glob("*-containers/*/userdata/buildah.json"):
            with suppress(OSError, ValueError, LookupError, TypeError, Unavailable):
                builder = json.loads(path.read_bytes())
                for secret in builder["CommonBuildOpts"]["Secrets"]:
                    name, _, source = secret.partition(",src=")
                    if name == f"id={builds.MIRRORS_SECRET}" and not Path(source).exists():
                        podman("rm", "--force", "--time=0", builder["container-id"])

    def build_cache(self) -> list[CacheEntry]:
        """List the cache mounts. Layers are left out, as Podman keeps no time of last use."""
        mounts = self._folder.glob("*/buildah-cache*/*")
        return [CacheEntry.of_files([mount], partial(remove_tree, mount)) for mount in mounts]

    def prune(self, everything: bool) -> None:
        """Remove the steps that no named image stands on, and old generations of cache mounts."""
        which = STAGE_LABEL if everything else f"{STAGE_LABEL}=base"
        for label in (which, "hvd-ci.cell"):
            podman("image", "prune", "--force", f"--filter=label={label}")
        for folder in self._folder.glob("[0-9a-f]" * 32):
            if everything or folder.name != self._generation():
                remove_tree(folder)
