"""What goes into a runtime image, and the key of all that."""

import json
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hvd_ci.engines.log import BuildLog
from hvd_ci.engines.protocol import ContainerEngine
from hvd_ci.guest import ssh
from hvd_ci.lock.locker import this_platform
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.matrix.values import MAX_NAME
from hvd_ci.recipe.images.render import dockerfile_quoted
from hvd_ci.recipe.recipe import Recipe
from hvd_ci.recipe.steps.guest_files import without_comments
from hvd_ci.runner.execute import project_wheels
from hvd_ci.runner.launch.watch import LaunchContext
from hvd_ci.spec import requirements
from hvd_ci.spec.runtime_env import IMAGE_ROOT
from hvd_ci.support import digests, processes, templating
from hvd_ci.support.errors import Failed
from hvd_ci.support.files import GUEST
from hvd_ci.verify.recorded import NoAnswer, ask

# Keeps its tags apart from a cell's own, also in one repository.
_SUFFIX = "-runtime"
_PROJECT_SECONDS = 3600
# Programs ask these before they ask for a user id's entry, which it may not have.
_FOR_ANY_USER = {"HOME": "/tmp", "USER": ssh.NAME}


@dataclass(frozen=True)
class ImagePlan:
    recipe: Recipe
    # The cell's own.
    image: str
    # A folder with the Dockerfile and all that it reads.
    context: Path
    key: str
    # What the cell asks for, as against what only hvd-ci's tests need.
    wanted: tuple[str, ...]
    # Those of the cell, by the names of their programs.
    compilers: tuple[str, ...]

    @property
    def short_key(self) -> str:
        return self.key[:24]


def name_of(name: str) -> str:
    if len(name) + len(_SUFFIX) > MAX_NAME:
        name = f"{name[: MAX_NAME - len(_SUFFIX) - 9]}-{digests.of_json(name)[:8]}"
    return name + _SUFFIX


def answer(engine: ContainerEngine, image: str, program: str) -> Any:
    try:
        return ask(engine, image, f"runtime.{program}")
    except NoAnswer as error:
        raise Failed(
            f"cannot look into the image: {error}", "A runtime image needs a Debian or Ubuntu base."
        ) from None


@contextmanager
def planned(
    matrix: Matrix, engine: ContainerEngine, recipe: Recipe, image: str, log: BuildLog
) -> Iterator[ImagePlan]:
    found = answer(engine, image, "inspect_cell")
    with processes.scratch() as scratch:
        context = scratch / "context"
        own, wheels = _add_projects(matrix, engine, recipe.cell, image, context / "wheels", log)
        wanted = [*_wanted(recipe), *own]
        files = {
            "Dockerfile": dockerfile(engine.image_config(image) or {}, bool(found["host_keys"])),
            "wanted.json": json.dumps(wanted),
            **_programs(),
        }
        for name, text in files.items():
            (context / name).parent.mkdir(exist_ok=True)
            (context / name).write_text(text, "utf-8")
        key = digests.of_json([recipe.key, found["built"], files, wheels])
        yield ImagePlan(recipe, image, context, key, tuple(wanted), tuple(found["compilers"]))


def _programs() -> dict[str, str]:
    paths = [GUEST / name for name in ("run.py", "ssh.py", "distributions.py")]
    return {
        str(path.relative_to(GUEST)): without_comments(path.read_text("utf-8"))
        for path in (*paths, *GUEST.glob("runtime/*.py"))
    }


def dockerfile(configuration: Mapping[str, Any], flatten: bool) -> str:
    env = dict(entry.partition("=")[::2] for entry in configuration.get("Env") or ())
    templates = templating.environment().overlay()
    templates.filters["quoted"] = dockerfile_quoted
    return templates.get_template("runtime.Dockerfile.j2").render(
        root=IMAGE_ROOT,
        entry_point=ssh.AS_USER,
        flatten=flatten,
        env={**(env if flatten else {}), **_FOR_ANY_USER},
        labels=(configuration.get("Labels") or {}) if flatten else {},
        user=configuration.get("User") or "0",
    )


def _wanted(recipe: Recipe) -> list[str]:
    cell, existing = recipe.cell, recipe.lock.existing
    return [
        *(requirements.requirement(cell, axis, this_platform()) for axis in cell.packages),
        *(tool for tool in requirements.tools(cell) if tool != "pytest"),
        *([requirements.horovod(cell)] if cell.horovod else []),
        *cell.requested.all_of("pip"),
        *(requirements.with_extras(git.distribution, git.extras) for git in cell.requested.git),
        # hvd-ci never changes an existing Python.
        *(package.name for package in (existing.packages if existing else ())),
    ]


def _add_projects(
    matrix: Matrix, engine: ContainerEngine, cell: Cell, image: str, wheels: Path, log: BuildLog
) -> tuple[list[str], str]:
    """Build the projects, which a cell lacks. Return a requirement for each, and their digest."""
    wheels.mkdir(parents=True)
    with processes.scratch() as scratch:
        context = LaunchContext(engine, image, log.path, threading.Event())
        try:
            built = project_wheels.prepare(
                matrix, cell, context, scratch, _PROJECT_SECONDS, (), store=None
            )
        except project_wheels.NotInstallable as error:
            log.write(error.output)
            raise
        if built.wheels:
            shutil.copytree(built.wheels, wheels, dirs_exist_ok=True)
    extras = {(matrix.root / each.path).resolve(): each.extras for each in cell.requested.projects}
    own = ((name, source) for name, source in built.sources.items() if source in extras)
    return [requirements.with_extras(name, extras[source]) for name, source in own], built.digest
