"""One run of `docker build` or `podman build`, and the options that they have in common."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from hvd_ci.recipe.recipe import Recipe
from hvd_ci.support import processes, settings

MIRRORS_SECRET = "hvd-ci-mirrors"


@dataclass(frozen=True)
class Build:
    """The inputs and the output of one build."""

    context: Path
    dockerfile: Path
    arguments: Mapping[str, str]
    # The stage; by default the last.
    target: str | None = None
    # What becomes of it: an image with this name, or its files in this folder.
    name: str | None = None
    out: Path | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    # Whose steps the stages are. The context is then a private copy.
    recipe: Recipe | None = None
    exporting: str = "writing the image"

    @property
    def all_arguments(self) -> dict[str, str]:
        return {"HVD_CI_BASE": settings.base_image(), **self.arguments}


@contextmanager
def context_of(recipe: Recipe) -> Iterator[tuple[Path, Path]]:
    """Give a private copy of the context, which no edit can reach, and the Dockerfile in it."""
    with processes.scratch() as scratch:
        context = scratch / "images"
        recipe.write_context(context)
        yield context, context / recipe.cell.name / "Dockerfile"


@contextmanager
def options(build: Build) -> Iterator[list[str]]:
    """Give the command-line options. They name a file of secrets, which lasts for the block."""
    with processes.scratch() as scratch:
        mirrors = scratch / "mirrors"
        variables = {**settings.mirrors(), **(build.recipe.secrets if build.recipe else {})}
        mirrors.write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        secrets = {
            "hvd-ci-ca": settings.ca_bundle(),
            "hvd-ci-netrc": settings.netrc(),
            MIRRORS_SECRET: mirrors,
        }
        single = {
            "file": build.dockerfile.absolute(),
            "target": build.target,
            "tag": build.name,
            "network": os.environ.get("HVD_CI_BUILD_NETWORK"),
        }
        yield [
            *(f"--{option}={value}" for option, value in single.items() if value),
            *(f"--label={name}={value}" for name, value in build.labels.items()),
            *(f"--build-arg={name}={value}" for name, value in build.all_arguments.items()),
            *(f"--secret=id={id},src={Path(at).absolute()}" for id, at in secrets.items() if at),
        ]
