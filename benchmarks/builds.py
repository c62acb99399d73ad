"""Time hvd-ci against the conventional recipe: `nox -s benchmark -- builds --prune`.

It takes about 80 minutes on 2 cores, and empties the engine's build cache.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import docker

from hvd_ci.matrix.load import load_matrix
from hvd_ci.recipe.recipe import recipes_for
from hvd_ci.recipe.releases import find_release
from hvd_ci.support import capacity, settings, web

HERE = Path(__file__).parent
REPOSITORY = "hvd-ci-benchmark"
CELLS = ("{name: baseline}", "{name: spark, spark: 3.3.2}", "{name: mpi, controller: openmpi-gloo}")
TORCH, NEXT_TORCH = "2.0.1", "1.13.1"
COLD, BUMP, EDIT, DISK = "every cache empty", "torch changed", "Python file edited", "disk, GB"
TARGETS = {COLD: 3, BUMP: 4, EDIT: 10, DISK: 2}


def write_matrix(project: Path, torch: str, only_torch_cell: bool) -> None:
    cells = [*([] if only_torch_cell else CELLS), f"{{name: torch, torch: {torch}}}"]
    (project / "matrix.yaml").write_text(
        f"image: {REPOSITORY}\n"
        "baseline: {horovod: {path: horovod}, python: 3.8, tensorflow: 2.12.0, keras: 2.12.0,\n"
        "           torch: 2.0.0, mxnet: 1.9.1, spark: 3.4.0}\n"
        f"cells: [{', '.join(cells)}]\n"
    )
    # Locks are committed in real use, and the baseline takes its versions from them: not timed.
    matrix = load_matrix(project / "matrix.yaml")
    recipes_for(matrix, matrix.cells, locked=False)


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
    shutil.copy(HERE.parent / ".ci/conda_tools.py", project)


def build_conventionally(project: Path) -> None:
    matrix = load_matrix(project / "matrix.yaml")
    for recipe in recipes_for(matrix, matrix.cells, locked=True):
        mpi = recipe.lock.inputs["conda"].get("mpi", [""])[0]
        arguments = {
            "HVD_CI_BASE": settings.base_image(),
            "PACKAGES": " ".join(f"{p.name}=={p.version}" for p in recipe.lock.packages),
            "MPI": mpi,
            "JOBS": capacity.usable_cores(),
            "BUILD_FLAGS": "HOROVOD_WITH_MPI=1" if mpi else "HOROVOD_WITHOUT_MPI=1",
            "CELL": recipe.cell.name,
        }
        argv = ["docker", "build", "--progress=plain", f"--tag={REPOSITORY}:{recipe.cell.name}"]
        argv += ["--file", str(HERE / "conventional.Dockerfile")]
        argv += [f"--network={os.environ.get('HVD_CI_BUILD_NETWORK', 'default')}"]
        argv += [f"--secret=id=hvd-ci-ca,src={settings.ca_bundle() or os.devnull}"]
        argv += [f"--build-arg={name}={value}" for name, value in arguments.items()]
        subprocess.run([*argv, project], env={**os.environ, "DOCKER_BUILDKIT": "1"}, check=True)


def build_with_hvd_ci(project: Path) -> None:
    argv = [sys.executable, "-m", "hvd_ci", "build", "--engine=docker", "--locked", "--json"]
    env = {**os.environ, "HVD_CI_CACHE": str(project / "cache")}
    for cell in json.loads(subprocess.check_output(argv, cwd=project, env=env)):
        shown = {key: cell[key] for key in ("name", "status", "compiled", "compiler_calls")}
        click.echo(json.dumps(shown))


SIDES = {"conventional": build_conventionally, "hvd-ci": build_with_hvd_ci}


def prune(client: docker.DockerClient) -> None:
    for repository in (REPOSITORY, "hvd-ci-store"):
        for image in client.images.list(repository):
            client.images.remove(str(image.id), force=True)
    client.images.prune({"dangling": True})
    client.api.prune_builds(all=True)


def measure(build: Callable[[Path], None], one_cell: bool) -> Iterator[tuple[str, float]]:
    client = docker.from_env(timeout=1800)

    def timed() -> float:
        started = time.monotonic()
        build(project)
        return time.monotonic() - started

    def layer_bytes() -> int:
        usage: dict[str, Any] = client.df()
        return int(usage["LayersSize"])

    with tempfile.TemporaryDirectory(prefix="hvd-ci-benchmark-") as folder:
        project = Path(folder)
        make_project(project)
        write_matrix(project, TORCH, one_cell)
        prune(client)
        empty = layer_bytes()
        try:
            yield COLD, timed()
            yield DISK, (layer_bytes() - empty) / 1e9
            yield "nothing changed", timed()
            write_matrix(project, NEXT_TORCH, one_cell)
            yield BUMP, timed()
            with (project / "horovod/horovod/torch/optimizer.py").open("a") as source:
                source.write("\nEDITED = True\n")
            yield EDIT, timed()
        finally:
            prune(client)


@click.command(help=__doc__)
@click.option("--prune", "may_prune", is_flag=True, help="Agree to lose the engine's build cache.")
@click.option("--side", "sides", type=click.Choice(list(SIDES)), multiple=True, help="Only this.")
@click.option("--one-cell", is_flag=True, help="Only the torch cell: a quarter of the time.")
def main(may_prune: bool, sides: tuple[str, ...], one_cell: bool) -> None:
    if not may_prune:
        raise click.UsageError("it empties the engine's build cache; pass --prune to agree")
    figures: dict[str, dict[str, float]] = {}
    for side in sides or SIDES:
        for case, figure in measure(SIDES[side], one_cell):
            click.echo(f"{side}: {case}: {figure:.1f}")
            figures.setdefault(case, {})[side] = figure
    click.echo("\n| Case | Conventional | hvd-ci | Ratio | Target |\n|---|---|---|---|---|")
    for case, both in figures.items():
        cells = [f"{both[side]:.1f}" if side in both else "" for side in SIDES]
        ratio = f"{both['conventional'] / both['hvd-ci']:.1f}" if len(both) == 2 else ""
        click.echo(f"| {case} | {' | '.join(cells)} | {ratio} | {TARGETS.get(case, '')} |")


if __name__ == "__main__":
    main()
