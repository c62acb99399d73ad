"""The Docker engine: the SDK runs containers and moves images, and the CLI drives BuildKit."""

from __future__ import annotations

import io
import os
import sys
import tarfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import docker
from docker.errors import APIError, NotFound
from docker.models.images import Image
from docker.types import Mount

from hvd_ci.engines import ccache, mount_points
from hvd_ci.engines.docker import buildkit, containers, networks, transfer
from hvd_ci.engines.docker.containers import engine_errors
from hvd_ci.engines.protocol import Entry, Launch, Network, Process
from hvd_ci.recipe.render import extension_argument
from hvd_ci.registry.client import has_registry
from hvd_ci.support import processes, settings
from hvd_ci.support.errors import Unavailable
from hvd_ci.support.files import GUEST

if TYPE_CHECKING:
    from hvd_ci.engines.log import BuildLog
    from hvd_ci.recipe.recipe import Extension, Recipe

# Small images that carry a folder of the store into a build.
CARRIERS = "hvd-ci-store"
# Images that are not verified yet.
DRAFTS = "hvd-ci-draft"
ANSWER_SECONDS, TRANSFER_SECONDS = 15, 900


class DockerEngine:
    name = "docker"

    def __init__(self) -> None:
        with engine_errors():
            self.client = docker.from_env(timeout=ANSWER_SECONDS, max_pool_size=64)
            self.client.api.timeout = TRANSFER_SECONDS
            containers.remove_orphans(self.client)
        processes.clean_up_after_killed_runs()
        self._written_ahead: set[str] = set()
        self._afresh = False

    def start(self, image: str, launch: Launch, log: Path) -> Process:
        return containers.start(self.client, image, launch, log)

    def interact(self, image: str, launch: Launch) -> int:
        terminal = sys.stdin.isatty() and sys.stdout.isatty()
        with mount_points.held(launch.mounts):
            container = containers.create(self.client, image, launch, stdin_open=True, tty=terminal)
            try:
                argv = ["docker", "start", "--attach", "--interactive", str(container.id)]
                return processes.Child(argv, os.environ).wait() or 0
            finally:
                containers.remove(container)

    def network(self, hosts: Sequence[str], internal: bool) -> AbstractContextManager[Network]:
        return networks.private(self.client, hosts, internal)

    @contextmanager
    def derive(self, context: Path, arguments: Mapping[str, str], log: BuildLog) -> Iterator[str]:
        reference = f"{DRAFTS}:{uuid.uuid4().hex[:16]}"
        try:
            buildkit.build_folder(context, context, arguments, ["--tag", reference], log)
            yield reference
        finally:
            with suppress(*containers.ENGINE_FAULTS):
                self.client.api.remove_image(reference)

    def tag(self, image: str, reference: str) -> None:
        with engine_errors():
            repository, _, tag = reference.rpartition(":")
            self.client.api.tag(image, repository, tag)

    def configuration(self, image: str) -> Mapping[str, Any] | None:
        found = self._image(image)
        return found.attrs["Config"] if found else None

    def send(self, reference: str, log: BuildLog) -> str:
        return transfer.send(self.client, reference, log)

    def save(self, image: str, archive: Path) -> None:
        with engine_errors(), archive.open("wb") as file:
            file.writelines(self.client.api.get_image(image))

    def _image(self, reference: str) -> Image | None:
        with engine_errors(), suppress(NotFound):
            return self.client.images.get(reference)
        return None

    def find(self, recipe: Recipe) -> str | None:
        image = self._image(recipe.reference)
        return recipe.reference if image and not self._on_old_base(image, recipe) else None

    def _on_old_base(self, image: Image, recipe: Recipe) -> bool:
        """A key holds only the base's name. A registry's image stands, so that machines agree."""
        pulled = image.attrs.get("RepoDigests") and has_registry(recipe.repository)
        base = None if pulled else self._image(recipe.base or settings.base_image())
        under = base.attrs["RootFS"]["Layers"] if base else []
        return bool(image.attrs["RootFS"]["Layers"][: len(under)] != under)

    def check(self, recipe: Recipe) -> None:
        buildkit.require()

    def storage(self) -> Path | None:
        with engine_errors():
            root = Path(self.client.info()["DockerRootDir"])
        return root if os.path.isdir(root) else None  # noqa: PTH112 - Path's raises if forbidden

    @contextmanager
    def afresh(self) -> Iterator[None]:
        self._afresh = True
        try:
            yield
        finally:
            self._afresh = False

    def replacing(self, recipe: Recipe, log: BuildLog) -> AbstractContextManager[None]:
        """A tag moves only once the new image is verified."""
        return nullcontext()

    def _caching(self) -> list[str]:
        """This also gives the build empty cache mounts, which hold downloads and objects."""
        return ["--no-cache"] if self._afresh else []

    def _base(self, reference: str) -> Image:
        with engine_errors():
            return self._image(reference) or self.client.images.pull(reference)

    def survey(self, base: str | None) -> str:
        """As the image's own user, who may have packages in a home folder."""
        image = self._base(base or settings.base_image())
        with engine_errors():
            container = self.client.containers.create(
                image,
                ["-c", 'python3 -B "$0" survey', str(GUEST / "run.py")],
                entrypoint=["sh"],
                mounts=[Mount(str(GUEST), str(GUEST), type="bind", read_only=True)],
                network_mode="none",
                labels={containers.OWNER_LABEL: processes.owner()},
            )
            try:
                container.start()
                container.wait()
                return str(container.logs().decode(errors="replace"))
            finally:
                containers.remove(container)

    def _carried(self, extensions: Mapping[str, Entry]) -> dict[str, str]:
        return {
            extension_argument(name): self._import(entry.files, entry.digest[:32])
            for name, entry in extensions.items()
        }

    def compile(
        self,
        recipe: Recipe,
        extension: Extension,
        jobs: int,
        out: Path,
        log: BuildLog,
        earlier: Mapping[str, Entry],
    ) -> None:
        seeding = nullcontext("") if self._afresh else self._carrier(ccache.folder())
        with ThreadPoolExecutor(1) as aside, seeding as seed:
            # One file takes most of a compile, which leaves a second core idle.
            if jobs > 1 and not self._afresh and recipe.key not in self._written_ahead:
                self._written_ahead.add(recipe.key)
                aside.submit(self._write_ahead, recipe, log.beside("layers"))
            arguments = {"JOBS": str(jobs), **({"CCACHE_SEED": seed} if seed else {})}
            arguments |= self._carried(earlier)
            # Docker reads this option as a row of CSV.
            destination = 'type=local,"dest={}"'.format(str(out).replace('"', '""'))
            output = ["--target", f"extension-{extension.name}", "--output", destination]
            buildkit.build(recipe, arguments, [*output, *self._caching()], log)
        ccache.absorb(out / "ccache")

    def _write_ahead(self, recipe: Recipe, log: BuildLog) -> None:
        """Have the gigabytes under Horovod hashed now. `assemble` meets any fault again."""
        with processes.scratch() as scratch:
            id_file = scratch / "id"
            output = ["--target", recipe.last_download, "--iidfile", str(id_file)]
            output += ["--label", f"{containers.OWNER_LABEL}={processes.owner()}"]
            buildkit.build(recipe, {}, output, log, exporting="writing the layers under Horovod")
            self.client.api.remove_image(id_file.read_text())

    def assemble(self, recipe: Recipe, extensions: Mapping[str, Entry], log: BuildLog) -> str:
        arguments = self._carried(extensions)
        # The steps run as root, and a Dockerfile cannot ask whom its base image had.
        base = self._base(recipe.base) if recipe.base else self._image(settings.base_image())
        if user := base and base.attrs["Config"].get("User"):
            arguments["HVD_CI_USER"] = user
        with processes.scratch() as scratch:
            id_file = scratch / "id"
            output = ["--label", f"hvd-ci.key={recipe.key}", "--iidfile", str(id_file)]
            buildkit.build(recipe, arguments, [*output, *self._caching()], log)
            with engine_errors():
                self.client.api.tag(id_file.read_text(), recipe.repository, recipe.short_key)
        return recipe.reference

    def _import(self, folder: Path, tag: str, *changes: str) -> str:
        if not self._image(f"{CARRIERS}:{tag}"):
            packed = io.BytesIO()
            with tarfile.open(fileobj=packed, mode="w") as archive:
                for path in folder.rglob("*"):
                    # Another process may be trimming the compiler cache.
                    with suppress(FileNotFoundError, PermissionError):
                        archive.add(path, str(path.relative_to(folder)), recursive=False)
                archive.addfile(tarfile.TarInfo(".hvd-ci"))
            with engine_errors():
                self.client.api.import_image_from_data(
                    packed.getvalue(), CARRIERS, tag, list(changes)
                )
        return f"{CARRIERS}:{tag}"

    @contextmanager
    def _carrier(self, folder: Path) -> Iterator[str]:
        label = f"LABEL {containers.OWNER_LABEL}={processes.owner()}"
        reference = self._import(folder, f"ccache-{uuid.uuid4().hex[:16]}", label)
        try:
            yield reference
        finally:
            with suppress(*containers.ENGINE_FAULTS):
                self.client.api.remove_image(reference)

    def give_name(self, recipe: Recipe) -> None:
        with engine_errors():
            self.client.api.tag(recipe.reference, recipe.repository, recipe.cell.name)

    def discard(self, recipe: Recipe) -> None:
        name = f"{recipe.repository}:{recipe.cell.name}"
        with suppress(Unavailable, *containers.ENGINE_FAULTS):
            found = self._image(name)
            if found and "hvd-ci.cell" in found.labels and recipe.reference not in found.tags:
                self.client.api.remove_image(name)

    def pull(self, recipe: Recipe, log: BuildLog) -> str | None:
        return transfer.pull(self.client, recipe, log, have_it=bool(self.find(recipe)))

    def check_push(self, repository: str) -> None:
        transfer.require_registry(repository)

    def push(self, recipe: Recipe, log: BuildLog) -> str:
        return transfer.push(self.client, recipe, log)

    def remove(self, image: str) -> None:
        """Only the tags in its own repository go: another is the user's."""
        repository, found = image.rpartition(":")[0], self._image(image)
        with engine_errors():
            for tag in found.tags if found else ():
                if tag.rpartition(":")[0] == repository:
                    self.client.api.remove_image(tag)

    def tidy(self, everything: bool) -> None:
        with engine_errors():
            for found in self.client.api.images(CARRIERS):
                for tag in found["RepoTags"] or ():
                    with suppress(APIError):
                        self.client.api.remove_image(tag)
            self.client.images.prune({"dangling": True, "label": "hvd-ci.cell"})
            if everything and (ids := buildkit.own_records(self.client.df()["BuildCache"] or [])):
                # Of all its filters, only `id` takes a pattern.
                ours: Any = {"id": "|".join(ids)}
                self.client.api.prune_builds(filters=ours, all=True)
