"""Exactly what goes into the key under which a unit's pass is kept."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cache

from hvd_ci.matrix.model import Suite
from hvd_ci.recipe import digests
from hvd_ci.runner import project_files
from hvd_ci.runner.passed import passed_to
from hvd_ci.runner.units import Unit
from hvd_ci.support.files import PACKAGE

# These say where and when a suite runs, or count through what they lead to. All others count.
_NOT_OF_THE_RESULT = (
    *("when", "unless", "shards", "memory_bytes", "lines"),
    *("launchers", "gpus", "pytest", "inputs", "data", "pass_env"),
)
# What starts a unit, runs in it and judges it.
_OUR_CODE = ("engines", "runner", "guest")
# Of the variables that a launch on the host inherits, those that are known to steer tests.
_STEERING = ("PYTEST_", "PYTHON", "COVERAGE_", "HOROVOD_", "NCCL_", "GLOO_", "OMPI_", "TF_")


def suite_key(
    unit: Unit, *, image: str, files: str, data: Sequence[str], gpus: Sequence[str], inherits: bool
) -> str:
    """For all units of a suite in one cell. `files` and each of `data` are digests of content."""
    suite, cell = unit.suite, unit.cell
    names = (each.name for each in fields(Suite) if each.name not in _NOT_OF_THE_RESULT)
    key = digests.of_json(
        {
            "image": image,
            "cell": [cell.name, cell.env, cell.frameworks, cell.axes["horovod"]],
            "suite": {name: getattr(suite, name) for name in names},
            "tests": [unit.targets.paths, unit.targets.globbed],
            "projects": [project.path for project in cell.requested.projects],
            "files": files,
            "data": [[each.path, digest] for each, digest in zip(suite.data, data, strict=True)],
            "device": [unit.gpus, gpus],
            "hvd-ci": _our_code(with_tests=bool(suite.builtin)),
        }
    )
    inherited = {k: v for k, v in os.environ.items() if inherits and k.startswith(_STEERING)}
    return _with_secrets(_with(key, inherited), passed_to(suite))


def unit_key(of_suite: str, unit: Unit) -> str:
    """The parts of a file share one, since the next run may divide it otherwise."""
    return _with(of_suite, [unit.launcher, unit.ranks, unit.undivided.name])


def listing_key(of_suite: str, whole: Unit, keyword: str | None, may_join: bool) -> str:
    return _with(unit_key(of_suite, whole), ["listing", keyword, may_join])


def _with(key: str, more: object) -> str:
    return digests.of_json([key, more])


def _with_secrets(key: str, values: Mapping[str, str]) -> str:
    """A cache may be read by others, so a value is hashed as a password is: salted and slowly."""
    if not values:
        return key
    secret = ascii(sorted(values.items())).encode()
    return hashlib.scrypt(secret, salt=key.encode(), n=2**15, r=8, p=1, maxmem=2**26).hex()[:64]


@cache
def _our_code(with_tests: bool) -> str:
    folders = (*_OUR_CODE, *["packages"] * with_tests)
    paths = (path for folder in folders for path in project_files.walk(str(PACKAGE / folder)))
    # An installer may link these files, or change their modes.
    files = {os.path.relpath(path, PACKAGE): (PACKAGE / path).read_bytes() for path in paths}
    return digests.of_files(files)
