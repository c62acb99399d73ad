"""A project's own Dockerfile template, and the files of images/ that it reads."""

import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from hvd_ci.matrix.model import Matrix
from hvd_ci.matrix.problems import line_with
from hvd_ci.recipe.images import context_paths, images_dir
from hvd_ci.recipe.steps import guest_files
from hvd_ci.sources import gitignore, snapshot
from hvd_ci.sources.files import list_files
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import own_dockerfile_template


def template_of(matrix: Matrix) -> Path | None:
    return own_dockerfile_template(matrix.root)


def _at(template: Path, path: str) -> str:
    others = sorted(set(template.parent.glob("**/*.j2")) - {template})
    return line_with([template, *others], path.rpartition("/")[2], path)


def _matches(images: Path, pattern: str) -> Iterator[Path]:
    found = [images]
    for part in pattern.split("/"):
        if part == "**":
            found = [inner for path in found for inner in (path, *path.rglob("*"))]
        else:
            children = (child for path in found if path.is_dir() for child in path.iterdir())
            found = [c for c in children if fnmatchcase(c.name, part.replace("[^", "[!"))]
    return iter(found)


def read_files(
    matrix: Matrix, template: Path, text: str, provided: Collection[str]
) -> snapshot.Snapshot:
    """Read what the Dockerfile `text` needs besides `provided`, which hvd-ci gives a build."""
    images = matrix.project_images
    generated = images_dir.generated_names(matrix)
    generated_folders = {name.rpartition("/")[0] for name in generated}

    def is_generated(path: Path) -> bool:
        return path.relative_to(images).as_posix() in generated

    is_ignored = gitignore.Ignored(images, matrix.root)

    def skip(path: Path) -> bool:
        return is_generated(path) or is_ignored(path)

    files: dict[str, snapshot.File | None] = {}
    for source in context_paths.context_paths(text):
        if source in provided or source.startswith(f"{guest_files.FOLDER}/"):
            continue
        if "$" in source:
            raise BadInput(
                f"{_at(template, source)}: cannot tell which file {source} is",
                "Give the variable a default with ARG, or write the name out.",
            )
        if re.search(r"[*?\[]", source):
            # Docker lets a pattern match nothing.
            starts = list(_matches(images, source))
        elif (images / source).exists() or source == ".":
            starts = [images / source]
            if source != "." and not is_generated(starts[0]) and is_ignored(starts[0]):
                raise BadInput(
                    f"{_at(template, source)}: the template reads {source}, which git ignores, "
                    "and so no build gets",
                    gitignore.REMEDY,
                )
        else:
            raise BadInput(
                f"{_at(template, source)}: the template reads {source}, which is not in {images}",
                "Put it there: a Dockerfile can read only from that folder.",
            )
        for start in starts:
            # Which of hvd-ci's files are there depends on other cells, and on what ran before.
            if start != images / source and start != images and skip(start):
                continue
            for path in list_files(start, skip):
                name = path.relative_to(images).as_posix()
                if path.is_file():
                    files[name] = snapshot.read(path)
                elif name != "." and name not in generated_folders:
                    files[name] = None
    if files and (images / ".dockerignore").is_file():
        files[".dockerignore"] = snapshot.read(images / ".dockerignore")
    return files


@cache
def warn_not_applied(template: Path) -> None:
    progress.warn(
        f"{line_with([template], '{% block')}: the host engine builds from no Dockerfile, so this "
        "template has no effect. Use --engine docker to apply it."
    )
