"""Build, keep, push and pull images with Docker or Podman."""

import io
import os
import tarfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from pathlib import Path
from typing import Any

from hvd_ci.engines import ccache
from hvd_ci.engines.log import BuildLog
from hvd_ci.engines.oci import builds, preparing, temporary_tags, transfer
from hvd_ci.engines.oci.backend import BuildTool, Containers, Image, Images
from hvd_ci.engines.oci.builds import Build
from hvd_ci.engines.oci.container_runner import ContainerRunner
from hvd_ci.engines.oci.containers import ContainerSpec, no_such_image
from hvd_ci.engines.oci.unmerged import is_unmerged
from hvd_ci.engines.protocol import Mount, StoredExtension, compiled_for
from hvd_ci.guest import cpu
from hvd_ci.recipe.images.render import extension_argument
from hvd_ci.recipe.recipe import Extension, Recipe
from hvd_ci.registry.client import has_registry
from hvd_ci.support import digests, git, processes, settings
from hvd_ci.support.cache_use import CacheEntry
from hvd_ci.support.errors import BadInput, Failed, Unavailable
from hvd_ci.support.files import GUEST

# Small images that carry a folder of the store into a build.
EXTENSION_IMAGES = "hvd-ci-store"
# The CPU features that an image needs, where something in it was compiled with -march=native.
_CPU = "hvd-ci.cpu"


def _missing_cpu_features(image: Image) -> list[str]:
    return cpu.lacking(image.labels.get(_CPU, "").split())


def _packed(folder: Path, paths: Iterable[Path]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path in paths:
            # Another process may be trimming the compiler cache.
            with suppress(FileNotFoundError, PermissionError):
                archive.add(path, str(path.relative_to(folder)), False, filter=_owned_by_root)
        archive.addfile(tarfile.TarInfo(".hvd-ci"))
    return packed.getvalue()


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """A rootless engine has too few ids for some users' own."""
    member.uid = member.gid = 0
    return member


class OciEngine(ContainerRunner):
    """The `ContainerEngine` that Docker and Podman share."""

    def __init__(
        self, name: str, containers: Containers, images: Images, builder: BuildTool
    ) -> None:
        super().__init__(name, containers)
        self.images = images
        self._builder = builder
        # The keys of the recipes for which `_export_layers` has started.
        self._layers_exported: set[str] = set()
        self._batches = preparing.Batches()
        self._no_cache = False
        for name in filter(temporary_tags.is_orphaned, images.names_in(temporary_tags.REPOSITORY)):
            self._drop(name)
        processes.clean_up_after_killed_runs()

    # Building

    def check(self, recipe: Recipe) -> None:
        self._builder.require()

    @contextmanager
    def no_cache(self) -> Iterator[None]:
        self._no_cache = True
        try:
            with self._builder.no_cache():
                yield
        finally:
            self._no_cache = False

    def replacing(self, recipe: Recipe, log: BuildLog) -> AbstractContextManager[None]:
        """Do nothing: a tag moves only once the new image is verified."""
        return nullcontext()

    def inspect_python(self, base: str | None) -> str:
        """Run it as the image's own user, who may have packages in a home folder."""
        image = base or settings.base_image()
        self._base(image)
        argv = ("sh", "-c", 'python3 -B "$0" inspect_python', str(GUEST / "run.py"))
        spec = ContainerSpec(argv, (Mount(GUEST, GUEST),))
        with processes.scratch() as scratch:
            with closing(self._start(image, spec, scratch / "log")) as process:
                process.wait()
            return (scratch / "log").read_text(errors="replace")

    def base_layers(self, recipe: Recipe) -> Sequence[str]:
        base = self._base(recipe.base or settings.base_image())
        return base.layers if base else ()

    def prepare(self, recipe: Recipe, to_compile: Collection[str], log: BuildLog) -> None:
        if self._no_cache or not self._builder.shares_steps:
            return
        with builds.context_of(recipe) as (context, dockerfile):
            if text := preparing.with_stage(dockerfile.read_text("utf-8"), recipe, to_compile):
                dockerfile.write_text(text, "utf-8")
                out = context.with_name("prepared")
                build = Build(context, dockerfile, {}, preparing.STAGE, out=out, recipe=recipe)
                with self._batches.joining():
                    self._builder.build(build, log)

    def compile(
        self,
        recipe: Recipe,
        extension: Extension,
        jobs: int,
        out: Path,
        log: BuildLog,
        earlier: Mapping[str, StoredExtension],
    ) -> None:
        with ThreadPoolExecutor(1) as background, ExitStack() as held:
            # The builder's own cache must not answer for another CPU either.
            this_cpu = digests.of_json(cpu.features())[:12]
            arguments = {"JOBS": str(jobs), "CPU": this_cpu, **self._extension_images(earlier)}
            if not self._no_cache:
                seed = arguments["CCACHE_SEED"] = held.enter_context(self._temporary_tag())
                self.images.from_tar(_packed(ccache.folder(), ccache.seed()), seed)
                # One file takes most of a compile, which leaves a second core idle.
                has_room = jobs > 1 and self._builder.shares_steps
                if has_room and recipe.key not in self._layers_exported:
                    self._layers_exported.add(recipe.key)
                    background.submit(self._export_layers, recipe, log.beside("layers"))
            self._build(recipe, arguments, log, target=f"extension-{extension.name}", out=out)
        ccache.absorb(out / "ccache")

    def _export_layers(self, recipe: Recipe, log: BuildLog) -> None:
        """Have the gigabytes under Horovod hashed now. `assemble` meets any fault again."""
        exporting = "writing the layers under Horovod"
        with self._temporary_tag() as name:
            self._build(
                recipe, {}, log, target=recipe.last_download, name=name, exporting=exporting
            )

    def assemble(
        self, recipe: Recipe, extensions: Mapping[str, StoredExtension], log: BuildLog
    ) -> str:
        arguments = self._extension_images(extensions)
        # The steps run as root, and a Dockerfile cannot ask whom its base image had.
        if recipe.base:
            base = self._base(recipe.base)
        else:
            base = self.images.inspect(settings.base_image())
        if user := base and base.config.get("User"):
            arguments["HVD_CI_USER"] = user
        # The verification is the last stage, and a build that fails names nothing.
        labels = {"hvd-ci.key": recipe.key, _CPU: " ".join(compiled_for(extensions))}
        # GHCR gives a repository's workflows access to a new package that names it.
        if recipe.project and (source := git.origin_page(recipe.project)):
            labels["org.opencontainers.image.source"] = source
        self._build(recipe, arguments, log, name=recipe.reference, labels=labels)
        return recipe.reference

    def discard(self, recipe: Recipe) -> None:
        name = f"{recipe.repository}:{recipe.cell.name}"
        with suppress(Unavailable):
            image = self.images.inspect(name)
            is_ours = image and "hvd-ci.cell" in image.labels
            if image and is_ours and not self._has_name(image, recipe.reference):
                self.images.untag(name)

    @contextmanager
    def build_dockerfile(
        self, context: Path, arguments: Mapping[str, str], log: BuildLog
    ) -> Iterator[str]:
        self._builder.require()
        with self._temporary_tag() as name:
            self._builder.build(Build(context, context / "Dockerfile", arguments, name=name), log)
            yield name

    def _build(
        self, recipe: Recipe, arguments: Mapping[str, str], log: BuildLog, **how: Any
    ) -> None:
        with builds.context_of(recipe) as (context, dockerfile):
            self._builder.build(Build(context, dockerfile, arguments, recipe=recipe, **how), log)

    def _base(self, reference: str) -> Image | None:
        """Inspect a base image, after pulling it if it is not here."""
        if not self.images.inspect(reference):
            self._pull(reference, None)
        return self.images.inspect(reference)

    def _extension_images(self, extensions: Mapping[str, StoredExtension]) -> dict[str, str]:
        """Put each extension in a small image, and return the build arguments that name those."""
        arguments = {}
        for name, entry in extensions.items():
            image = arguments[extension_argument(name)] = f"{EXTENSION_IMAGES}:{entry.digest[:32]}"
            if not self.images.inspect(image):
                self.images.from_tar(_packed(entry.files, entry.files.rglob("*")), image)
        return arguments

    @contextmanager
    def _temporary_tag(self) -> Iterator[str]:
        name = temporary_tags.new_name()
        try:
            yield name
        finally:
            self._drop(name)

    # Keeping

    def find(self, recipe: Recipe) -> str | None:
        image = self.images.inspect(recipe.reference)
        return recipe.reference if image and self._is_usable(image, recipe) else None

    def _is_usable(self, image: Image, recipe: Recipe) -> bool:
        """Check the image against this CPU and the base's current layers.

        A key is the same on every machine, so it holds no CPU, and only the base's name.
        """
        if _missing_cpu_features(image):
            return False
        # The job that handed it over has just compared the base, and all of a run test one image.
        if os.environ.get("HVD_CI_DIGESTS"):
            return True
        base = self.images.inspect(recipe.base or settings.base_image())
        return not base or image.layers[: len(base.layers)] == base.layers

    def _has_name(self, image: Image, reference: str) -> bool:
        there = self.images.inspect(reference)
        return bool(there and there.id == image.id)

    def image_config(self, image: str) -> Mapping[str, Any] | None:
        details = self.images.inspect(image)
        return details.config if details else None

    def base_layers_of(self, image: str, base: str | None) -> Sequence[str]:
        details, under = map(self.images.inspect, (image, base or settings.base_image()))
        # A machine that pulled the image may lack its base, and the default one is a single layer.
        count = None if base else 1
        if under:
            count = len(under.layers)
        return details.layers[:count] if details else ()

    def tag(self, image: str, reference: str) -> None:
        taken = self.images.inspect(reference)
        is_ours = taken and any(label.startswith("hvd-ci.") for label in taken.labels)
        if taken and not is_ours and not self._has_name(taken, image):
            raise BadInput(
                f"the image {reference} was not made by hvd-ci, and would lose its name",
                "Give it another tag, or give hvd-ci another repository.",
            )
        self.images.tag(image, reference)

    def tag_cell(self, recipe: Recipe) -> None:
        self.tag(recipe.reference, f"{recipe.repository}:{recipe.cell.name}")

    def save(self, image: str, archive: Path) -> None:
        if not self.images.inspect(image):
            raise no_such_image(image)
        try:
            archive.write_bytes(b"")
        except OSError as error:
            raise Unavailable(f"cannot write {archive}: {error.strerror}") from error
        try:
            self.images.save(image, archive)
        except BaseException as error:
            if archive.is_file():
                archive.unlink()
            if isinstance(error, OSError):
                raise Unavailable.from_os_error(error) from error
            raise

    def storage(self) -> Path | None:
        root = self.images.storage()
        return root if os.path.isdir(root) else None  # noqa: PTH112 - Path's raises if forbidden

    def remove(self, image: str) -> None:
        """Remove the tags that hvd-ci gave an image, and no others."""
        if details := self.images.inspect(image):
            by_cell = f"{image.rpartition(':')[0]}:{details.labels.get('hvd-ci.cell')}"
            for name in dict.fromkeys((by_cell, image)):
                if self._has_name(details, name):
                    self.images.untag(name)

    def build_cache(self) -> Sequence[CacheEntry]:
        return self._builder.build_cache()

    def prune(self, everything: bool) -> None:
        for image in self.images.names_in(EXTENSION_IMAGES):
            self._drop(image)
        self._builder.prune(everything)

    def _drop(self, name: str) -> None:
        with suppress(Unavailable):
            self.images.untag(name)

    # Registries

    def check_push(self, repository: str) -> None:
        if not has_registry(repository):
            raise BadInput(
                f"--push needs a registry, and the image is just `{repository}`",
                "Set `image` in the matrix, or HVD_CI_IMAGE, to registry.example.com/team/name.",
            )

    def push_reference(self, reference: str, log: BuildLog) -> str:
        if not self.images.inspect(reference):
            raise no_such_image(reference)
        digest = transfer.with_retries(
            "push", reference, self.name, lambda: self.images.push(reference, log)
        )
        if not digest:
            raise Unavailable(f"the registry did not confirm {reference}")
        return f"{reference.rpartition(':')[0]}@{digest}"

    def push(self, recipe: Recipe, log: BuildLog) -> str:
        log.say("pushing")
        pinned = self.push_reference(recipe.reference, log)
        if not is_unmerged():
            self.push_reference(f"{recipe.repository}:{recipe.cell.name}", log)
        return pinned

    def _pull(self, reference: str, log: BuildLog | None) -> None:
        transfer.with_retries(
            "pull", reference, self.name, lambda: self.images.pull(reference, log)
        )

    def pull(self, recipe: Recipe, log: BuildLog) -> str | None:
        if not (pinned := transfer.to_pull(recipe, self.name, have_it=bool(self.find(recipe)))):
            return None
        log.say(f"pulling {pinned}")
        self._pull(pinned, log)
        image = self.images.inspect(pinned)
        if not image or image.labels.get("hvd-ci.key") != recipe.key:
            raise Failed(
                f"{pinned} was not built from this cell's lock and sources",
                "Build and push it again, with the same commit and HVD_CI_BASE as here.",
            )
        handed_over = bool(os.environ.get("HVD_CI_DIGESTS"))
        if handed_over and (lacking := _missing_cpu_features(image)):
            raise Unavailable(
                f"{pinned} has code from -march=native, and this CPU lacks {', '.join(lacking)}",
                "Build it on the oldest CPU that runs it, or keep that flag out of the build.",
            )
        if not handed_over:
            # A machine that cannot get the base could not build on another one.
            with suppress(Unavailable):
                self.base_layers(recipe)
        if not self._is_usable(image, recipe):
            log.say("the registry's image is for another CPU, or for another version of its base")
            self._drop(pinned)
            return None
        self.tag(pinned, recipe.reference)
        return pinned
