"""The three ways to build the project's cells."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from benchmarks.builds.project import REPOSITORY, recipes_of
from hvd_ci.lock.lockfile import Lock, LockedPackage
from hvd_ci.support import capacity, settings

CACHE = "cache"
_TUNED_LAYERS = {
    "tensorflow": "TENSORFLOW_MXNET",
    "mxnet": "TENSORFLOW_MXNET",
    "torch-math": "TORCH_LIBRARIES",
    "torch-libraries": "TORCH_LIBRARIES",
    "torch": "TORCH",
}


def _installed_first(lock: Lock) -> list[LockedPackage]:
    return [package for package in lock.packages if package.name != "horovod"]


def _all_at_once(lock: Lock) -> dict[str, str]:
    return {"PACKAGES": " ".join(f"{each.name}=={each.version}" for each in _installed_first(lock))}


def _by_layer(lock: Lock) -> dict[str, str]:
    pins: dict[str, list[str]] = {}
    for each in _installed_first(lock):
        argument = _TUNED_LAYERS.get(each.layer, "OTHERS")
        pins.setdefault(argument, []).append(f"{each.name}=={each.version}")
    return {argument: " ".join(listed) for argument, listed in pins.items()}


def _with_dockerfile(name: str, packages: Callable[[Lock], dict[str, str]], project: Path) -> None:
    for recipe in recipes_of(project, locked=True):
        mpi = recipe.lock.inputs["conda"].get("mpi", [""])[0]
        arguments = {
            "HVD_CI_BASE": settings.base_image(),
            **packages(recipe.lock),
            "MPI": mpi,
            "JOBS": capacity.usable_cores(),
            "BUILD_FLAGS": "HOROVOD_WITH_MPI=1" if mpi else "HOROVOD_WITHOUT_MPI=1",
            "CELL": recipe.cell.name,
        }
        argv = ["docker", "build", "--progress=plain", f"--tag={REPOSITORY}:{recipe.cell.name}"]
        argv += ["--file", str(Path(__file__).with_name(f"{name}.Dockerfile"))]
        argv += [f"--network={os.environ.get('HVD_CI_BUILD_NETWORK', 'default')}"]
        argv += [f"--secret=id=hvd-ci-ca,src={settings.ca_bundle() or DEFAULT_CA_BUNDLE_PATH}"]
        argv += [f"--build-arg={name}={value}" for name, value in arguments.items()]
        subprocess.run([*argv, project], env={**os.environ, "DOCKER_BUILDKIT": "1"}, check=True)


def _with_hvd_ci(project: Path) -> None:
    argv = [sys.executable, "-m", "hvd_ci", "build", "--engine=docker", "--locked", "--json"]
    env = {**os.environ, "HVD_CI_CACHE": str(project / CACHE)}
    for cell in json.loads(subprocess.check_output(argv, cwd=project, env=env)):
        shown = {key: cell[key] for key in ("name", "status", "compiled", "compiler_calls")}
        click.echo(json.dumps(shown))


SIDES: dict[str, Callable[[Path], None]] = {
    "tuned": partial(_with_dockerfile, "tuned", _by_layer),
    "conventional": partial(_with_dockerfile, "conventional", _all_at_once),
    "hvd-ci": _with_hvd_ci,
}
