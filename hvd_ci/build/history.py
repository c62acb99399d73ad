"""A note for each image that a project has used, for `clean`, `--dry-run` and the disk check."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from hvd_ci.build.changes import Given, given_for
from hvd_ci.recipe.recipe import Recipe
from hvd_ci.recipe.steps.keys import NAMES_VERSION
from hvd_ci.support import digests
from hvd_ci.support.cache_use import mark_used
from hvd_ci.support.files import cache_folder, write_atomically


class Note(BaseModel):
    engine: str
    image: str
    # The matrix file.
    project: str
    cell: str
    key: str
    inputs: dict[str, str]
    extensions: list[str]
    # That of the names in `inputs`. A note of version 1 has neither of the fields below.
    version: int = 1
    given: Given = Given()
    # The version of each package, from an index or from conda-forge.
    packages: dict[str, str] = {}

    @property
    def path(self) -> Path:
        name = digests.of_json([self.engine, self.image, self.project])[:24]
        return cache_folder() / "history" / f"{name}.json"

    @property
    def last_used(self) -> float:
        with suppress(OSError):
            return self.path.stat().st_mtime
        return 0


def packages_of(recipe: Recipe) -> dict[str, str]:
    conda = (package for packages in recipe.lock.conda.values() for package in packages)
    return {f"conda {package.name}": package.version for package in conda} | recipe.packages


def remember(engine: str, image: str, project: Path, recipe: Recipe) -> None:
    note = Note(
        engine=engine,
        image=image,
        project=str(project.resolve()),
        cell=recipe.cell.name,
        key=recipe.key,
        inputs=recipe.inputs,
        extensions=[extension.key for extension in recipe.extensions],
        version=NAMES_VERSION,
        given=given_for(recipe),
        packages=packages_of(recipe),
    )
    if _read(note.path) != note:
        write_atomically(note.path, note.model_dump_json())
    mark_used(note.path)


def forget(image: str) -> None:
    for note in notes():
        if note.image == image:
            note.path.unlink(missing_ok=True)


def _read(path: Path) -> Note | None:
    with suppress(OSError, ValueError):
        return Note.model_validate_json(path.read_bytes())
    return None


def notes() -> list[Note]:
    return list(filter(None, map(_read, sorted((cache_folder() / "history").glob("*.json")))))
