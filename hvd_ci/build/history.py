"""A note for each image that a project has used, for `clean`, `--dry-run` and the disk check."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from hvd_ci.recipe.recipe import Recipe
from hvd_ci.support import digests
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

    @property
    def path(self) -> Path:
        name = digests.of_json([self.engine, self.image, self.project])[:24]
        return cache_folder() / "history" / f"{name}.json"


def remember(engine: str, image: str, project: Path, recipe: Recipe) -> None:
    note = Note(
        engine=engine,
        image=image,
        project=str(project.resolve()),
        cell=recipe.cell.name,
        key=recipe.key,
        inputs=recipe.inputs,
        extensions=[extension.key for extension in recipe.extensions],
    )
    if _read(note.path) != note:
        write_atomically(note.path, note.model_dump_json())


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
