"""The four cells that every side builds, and the changes that are then made to them."""

import shutil
import tarfile
from pathlib import Path

from hvd_ci.lock.solvers.releases import find_release
from hvd_ci.matrix.load import load_matrix
from hvd_ci.recipe.images import images_dir
from hvd_ci.recipe.prepare import prepare
from hvd_ci.recipe.recipe import Recipe
from hvd_ci.support import web
from hvd_ci.support.errors import HvdCiError

REPOSITORY = "hvd-ci-benchmark"
CELLS = ("{name: baseline}", "{name: spark, spark: 3.3.2}", "{name: mpi, controller: openmpi-gloo}")
TORCH, NEXT_TORCH = "2.0.1", "1.13.1"


def write_matrix(project: Path, torch: str, only_torch_cell: bool) -> None:
    cells = [*([] if only_torch_cell else CELLS), f"{{name: torch, torch: {torch}}}"]
    (project / "matrix.yaml").write_text(
        f"image: {REPOSITORY}\n"
        "baseline: {horovod: {path: horovod}, python: 3.8, tensorflow: 2.12.0, keras: 2.12.0,\n"
        "           torch: 2.0.0, mxnet: 1.9.1, spark: 3.4.0}\n"
        f"cells: [{', '.join(cells)}]\n"
    )
    # Locks are committed in real use, and the rivals take their versions from them: not timed.
    recipes_of(project, locked=False)
    images_dir.update(load_matrix(project / "matrix.yaml"))


def recipes_of(project: Path, locked: bool) -> list[Recipe]:
    matrix, recipes = load_matrix(project / "matrix.yaml"), []
    for prepared in prepare(matrix, matrix.cells, locked).values():
        if isinstance(prepared, HvdCiError):
            raise prepared
        recipes.append(prepared)
    return recipes


def make_project(project: Path) -> None:
    """Horovod's source package serves as the checkout."""
    release = find_release("horovod", "0.28.1")
    assert release
    url = release.files[0].url
    with web.session_for(url).get(url, stream=True) as reply:
        reply.raise_for_status()
        with tarfile.open(fileobj=reply.raw, mode="r|gz") as archive:
            archive.extractall(project, filter="data")
    (project / "horovod-0.28.1").rename(project / "horovod")
    shutil.copy(Path(__file__).parents[2] / ".ci/conda_tools.py", project)


def edit_python(project: Path) -> None:
    with (project / "horovod/horovod/torch/optimizer.py").open("a") as source:
        source.write("\nEDITED = True\n")
