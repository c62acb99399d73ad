"""Turns the work of a run into CI jobs. Nothing here reads a file or the network."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from hvd_ci.ci.jobs import ANY_CACHE, CELLS_A_BUILD, CellWork, Export, Job, Plan, SuiteWork
from hvd_ci.matrix.model import Runner
from hvd_ci.support.errors import BadInput

# GitHub's 256 jobs a run, less `plan` and `report`.
MOST_JOBS = 254
SECONDS_A_SHARD = 30 * 60

Item = TypeVar("Item")
Group = tuple[list[CellWork], tuple[str, ...]]


def make_plan(
    work: Sequence[CellWork],
    runners: Sequence[Runner],
    *,
    push: bool,
    cells_a_build: int = CELLS_A_BUILD,
    export: Export | None = None,
) -> Plan:
    cpu = next((runner for runner in runners if not runner.gpus), Runner())
    notes: list[str] = []
    most = MOST_JOBS - bool(export)
    if push:
        wanted = {item.cell.name for item in work if not item.digest}
        groups = _groups(work, wanted, cells_a_build, most // 2, notes)
        builds = [
            Job("build", tuple(item.cell for item in items), cpu, caches=caches)
            for items, caches in groups
        ]
        tests = _test_jobs(work, runners, cpu, most - len(builds), notes)
    else:
        cpu = replace(cpu, labels=Runner().labels)
        wanted = {item.cell.name for item in work if item.suites}
        builds = []
        tests = [
            _build_and_test(items, caches, cpu)
            for items, caches in _groups(work, wanted, cells_a_build, most, notes)
        ]
        if any(job.allow_not_run for job in tests):
            notes.append("tests that need a GPU will not run: GPU runners only pull pushed images")
    if export and not tests:
        raise BadInput(
            "no suite applies to the selected cells, so none can be green",
            "Select other cells or suites, or export nothing.",
        )
    if not tests:
        notes.append("the run will fail, as nothing will be tested: no suite applies to the cells")
    return Plan(push, _numbered(builds), _numbered(tests), cpu, tuple(work), tuple(notes), export)


def _numbered(jobs: Sequence[Job]) -> dict[str, Job]:
    return {f"{job.command}-{number}": job for number, job in enumerate(jobs, 1)}


def _split(items: Sequence[Item], parts: int) -> list[Sequence[Item]]:
    """At most `parts` runs of neighbours, as equal as they can be."""
    parts = min(parts, len(items))
    return [items[len(items) * i // parts : len(items) * (i + 1) // parts] for i in range(parts)]


def _sharing(work: Sequence[CellWork]) -> Iterator[list[CellWork]]:
    """The sets of cells that are linked by common extensions, in the matrix's order."""
    users = defaultdict(list)
    for position, item in enumerate(work):
        for key in item.extension_keys:
            users[key].append(position)
    seen: set[int] = set()
    for first in range(len(work)):
        if first in seen:
            continue
        seen.add(first)
        members = [first]
        for member in members:
            for key in work[member].extension_keys:
                found = [position for position in users.pop(key, ()) if position not in seen]
                seen.update(found)
                members.extend(found)
        yield [work[position] for position in sorted(members)]


def _groups(
    work: Sequence[CellWork], wanted: set[str], size: int, most: int, notes: list[str]
) -> list[Group]:
    """The wanted cells, grouped so that each extension is compiled in one group."""
    # Named after all cells, so that a cache is found again whichever of them need building.
    caches = {item.cell.name: _caches(items[0]) for items in _sharing(work) for item in items}
    groups: list[Sequence[CellWork]] = []
    for items in _sharing([item for item in work if item.cell.name in wanted]):
        if len(items) > size:
            items.sort(key=lambda item: item.extension_keys)
            notes.append(
                f"{len(items)} cells share extensions, which is more than --cells-a-build={size}: "
                "with a cold cache, some are compiled in more than one job"
            )
        groups += _split(items, math.ceil(len(items) / size))
    joined = [[item for group in run for item in group] for run in _split(groups, most)]
    return [(items, caches[items[0].cell.name]) for items in joined]


def _caches(first: CellWork) -> tuple[str, ...]:
    """This group's own cache; else one with much the same objects in ccache; else any."""
    cell = first.cell
    family = f"{ANY_CACHE}py{cell.python}-{cell.controller.value}-{cell.device.value}-"
    return f"{family}{hashlib.sha256(cell.name.encode()).hexdigest()[:12]}-", family, ANY_CACHE


def _build_and_test(items: Sequence[CellWork], caches: tuple[str, ...], runner: Runner) -> Job:
    suites = [suite for item in items for suite in item.suites]
    return Job(
        "test",
        tuple(item.cell for item in items),
        runner,
        suites=tuple(dict.fromkeys(suite.name for suite in suites)),
        allow_not_run=any(suite.gpus for suite in suites),
        caches=caches,
    )


def _test_jobs(
    work: Sequence[CellWork], runners: Sequence[Runner], cpu: Runner, most: int, notes: list[str]
) -> list[Job]:
    gpu_runners = sorted((runner for runner in runners if runner.gpus), key=lambda r: r.gpus)

    def runner_for(suite: SuiteWork) -> Runner:
        # With none large enough, a CPU job records the suite as not run.
        return next((runner for runner in gpu_runners if 0 < suite.gpus <= runner.gpus), cpu)

    def jobs_for(item: CellWork, most_shards: int) -> Iterator[Job]:
        whole: dict[Runner, list[SuiteWork]] = defaultdict(list)
        for suite in item.suites:
            runner = runner_for(suite)
            shards = 1 if runner.gpus < suite.gpus else min(_shards(suite), most_shards)
            if shards == 1:
                whole[runner].append(suite)
                continue
            for index in range(1, shards + 1):
                yield Job("test", (item.cell,), runner, (suite.name,), (index, shards))
        for runner, suites in whole.items():
            allowed = not gpu_runners and any(suite.gpus for suite in suites)
            yield Job("test", (item.cell,), runner, tuple(s.name for s in suites), None, allowed)

    suites = [suite for item in work for suite in item.suites]
    for name, gpus in sorted({(s.name, s.gpus) for s in suites if runner_for(s).gpus < s.gpus}):
        verdict = "fail as not run" if gpu_runners else "be shown as not run"
        notes.append(f"none of `runners` has the {gpus} GPUs that {name} needs: it will {verdict}")

    asked = min(max(map(_shards, suites), default=1), most)
    most_shards = asked
    while True:
        jobs = [job for item in work for job in jobs_for(item, most_shards)]
        if len(jobs) <= most or most_shards == 1:
            break
        most_shards = most_shards * 3 // 4
    if most_shards < max(map(_shards, suites), default=1):
        notes.append(f"to stay within 256 jobs, no suite has more shards than {most_shards}")
    return jobs if len(jobs) <= most else _packed(jobs, most)


def _shards(suite: SuiteWork) -> int:
    return max(1, min(suite.shards or math.ceil(suite.seconds / SECONDS_A_SHARD), suite.units))


def _packed(jobs: Iterable[Job], most: int) -> list[Job]:
    """Join jobs that differ only in their cells."""
    alike: dict[tuple[Job, bool], list[Job]] = defaultdict(list)
    for job in jobs:
        alike[replace(job, cells=()), job.allow_failure].append(job)
    if len(alike) > most:
        raise BadInput(
            f"the cells have {len(alike)} different sets of suites, too many for 256 jobs",
            "Select fewer cells or suites.",
        )
    total, spare = sum(map(len, alike.values())), most - len(alike)
    return [
        replace(kind, cells=tuple(cell for job in run for cell in job.cells))
        for (kind, _), same in alike.items()
        for run in _split(same, 1 + spare * len(same) // total)
    ]
