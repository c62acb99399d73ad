"""The baselines that the sweep tries."""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from hvd_ci.lock.advice.combinations import runs_on
from hvd_ci.lock.locker import this_platform
from hvd_ci.lock.solvers.releases import find_release
from hvd_ci.matrix.expand import pairwise

Baseline = dict[str, Any]
# Given a framework, its version and a Python.
Exists = Callable[[str, str, str], bool]

CELLS = Path(__file__).with_name("cells.yaml")
_AGES = 3


def is_published(framework: str, version: str, python: str) -> bool:
    release = find_release(framework, version)
    return release is not None and runs_on(release, python, this_platform())


def _cover(plan: dict[str, Any], exists: Exists) -> Iterator[Baseline]:
    releases = list(plan["releases"])
    frameworks = list(plan["releases"][releases[0]])
    columns = [releases, frameworks, range(_AGES), plan["pythons"], plan["controllers"]]

    def chosen(row: tuple[int, ...]) -> tuple[str, str, str]:
        framework = frameworks[row[1]]
        version = plan["releases"][releases[row[0]]][framework][row[2]]
        return framework, version, plan["pythons"][row[3]]

    unpublished = [
        {column: frozenset([value]) for column, value in enumerate(row)}
        for row in product(*(range(len(column)) for column in columns[:4]))
        if not exists(*chosen(row))
    ]
    # Cells with the same framework follow each other, and so share its download.
    for row in sorted(pairwise.cover([*map(len, columns)], unpublished), key=chosen):
        framework, version, python = chosen(row)
        release, controller = releases[row[0]], plan["controllers"][row[4]]
        yield {"horovod": release, "python": python, "controller": controller, framework: version}


def baselines(path: Path, exists: Exists = is_published) -> list[Baseline]:
    plan = yaml.load(path.read_text("utf-8"), yaml.BaseLoader)
    wanted = [*plan.get("also", ()), *(_cover(plan, exists) if "releases" in plan else ())]
    return [each for number, each in enumerate(wanted) if each not in wanted[:number]]
