"""Read the job of a project's GitHub workflows that runs its tests."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any

from hvd_ci.importer.project.commands import read_script
from hvd_ci.importer.project.documents import first, items, read_yaml, table, texts
from hvd_ci.importer.project.model import Account, Setup, Variant
from hvd_ci.importer.shell import UNKNOWN
from hvd_ci.matrix import values
from hvd_ci.matrix.axes import HOROVOD
from hvd_ci.matrix.expand.catalog import builtin_catalog
from hvd_ci.spec.requirements import name_in

# GitHub's own limit.
_MOST_JOBS = 256
_EXPRESSION = re.compile(r"\$\{\{.*?\}\}")
_PYTHON = re.compile(r"(?:cp|py|python)?-?3\.?(\d{1,2})(?:\.[\dx*]+)?(?:-[\w.]+)?")
_OTHER_PYTHON = re.compile(r"pypy.*|graalpy.*|(cp|py|python)?-?2[\d.x]*|.*\dt(-dev)?")
# The condition of a step that only some of a job's combinations on Linux run, or none.
_SOMETIMES = re.compile(r"(?i)matrix\.(?!os\b)|(==|,) *'(win|macos)")
_MATRIX_RANKS = re.compile(
    r"(?:mpirun|mpiexec|horovodrun)(?:(?!pytest).)* -np? \$\{\{ *matrix\.([\w-]+)"
)
_MPIS = {"openmpi": "openmpi", "mpich": "mpich", "intelmpi": "intelmpi", "impi": "intelmpi"}
_NEWEST = ("", "latest", "stable", "default", "release", "newest", "x")

_Combination = dict[str, Any]


@dataclass
class _Job:
    name: str
    setup: Setup
    on_pull_request: bool
    unused: list[str]
    names_pythons: bool


def read_workflows(folder: Path, required: set[str], account: Account) -> Setup | None:
    """Return the largest job that tests a pull request, or else the largest that tests at all.

    A key of its matrix counts as a package's version if it has a name in `required`.
    """
    jobs: list[_Job] = []
    for path in sorted(folder.glob(".github/workflows/*.y*ml")):
        try:
            jobs += _jobs(folder, path, required)
        except ValueError as error:
            account.unused.append(str(error))
    passed_over = [job.name for job in jobs if job.names_pythons and not job.setup.variants]
    jobs = [job for job in jobs if job.setup.variants]
    best = max(jobs, key=lambda job: (job.on_pull_request, len(job.setup.variants)), default=None)
    if passed_over and not (best and best.names_pythons):
        account.unused.append(
            f"the jobs {', '.join(passed_over)}: no step of theirs runs pytest, tox or nox on "
            "Linux and Python 3. Add to `cells` any versions that they test"
        )
    if not best:
        return None
    account.read.append(best.setup.origin)
    account.unused += [f"{best.setup.origin}: {each}" for each in dict.fromkeys(best.unused)]
    if others := [job.name for job in jobs if job is not best]:
        account.unused.append(f"the other jobs that run tests: {', '.join(others)}")
    return best.setup


def _jobs(folder: Path, path: Path, required: set[str]) -> Iterator[_Job]:
    workflow = read_yaml(path)
    for name, job in table(workflow, "jobs").items():
        setup = Setup(f"the job {name} of {path.relative_to(folder)}")
        steps = list(_steps(folder, table(job).get("steps")))
        running = [step for step in steps if isinstance(step.get("run"), str)]
        scripts = [step["run"] for step in running]
        if any("hvd-ci" in script for script in scripts):
            continue
        ran = [_read_step(step, setup) for step in running]
        given = {key: value for step in steps for key, value in table(step, "with").items()}
        pinned = re.findall(r"([\w.-]+)(?:\[\w+\])?==\$\{\{ *matrix\.([\w-]+)", "\n".join(scripts))
        reader = _MatrixReader(required, {key: package for package, key in pinned})
        matrix = table(job, "strategy").get("matrix", {})
        if not isinstance(matrix, dict):
            reader.unused.append("its matrix is computed")
        for key, each in table(matrix).items():
            if isinstance(each, str):
                reader.unused.append(f"the key {key}, which is computed")
        for key in set(_MATRIX_RANKS.findall("\n".join(scripts).replace("\\\n", " "))):
            counts = filter(str.isdecimal, texts(table(matrix).get(key)))
            setup.ranks = [int(count) for count in counts if len(count) < 3] or setup.ranks
            matrix = {name: each for name, each in table(matrix).items() if name != key}
        fixed = {key: given[key] for key in ("python-version", "mpi") if key in given}
        fixed = {key: value for key, value in fixed.items() if "${{" not in str(value)}
        each_job = (
            {"runs-on": _EXPRESSION.sub("", str(table(job).get("runs-on"))), **fixed, **combination}
            for combination in _expand(table(matrix))
        )
        on_linux = (each for each in each_job if not re.search("(?i)mac(?!h)|win", _system(each)))
        variants = list(dict.fromkeys(filter(None, map(reader.variant, on_linux))))
        setup.variants = variants if any(ran) else []
        # What a step installs from the job's matrix is in the variants, or is named with its key.
        by_matrix = {"$...", *(name_in(pin) for variant in variants for pin in variant.pins)}
        setup.unused = [text for text in setup.unused if (name_in(text) or text) not in by_matrix]
        on_pull_request = "pull_request" in str(workflow.get("on"))
        names_pythons = bool(re.search(r"(?i)'py(thon)?([-_]\w+)?':", str(matrix)))
        yield _Job(f"{name} in {path.name}", setup, on_pull_request, reader.unused, names_pythons)


def _read_step(step: Mapping[str, Any], setup: Setup) -> bool:
    certain = not _SOMETIMES.search(str(step.get("if")))
    return read_script(_EXPRESSION.sub(UNKNOWN, step["run"]), setup, certain)


def _steps(folder: Path, listed: object) -> Iterator[dict[str, Any]]:
    """Yield a job's steps, and those of the project's own actions that they use."""
    for step in map(table, items(listed)):
        yield step
        if re.fullmatch(r"\./(\.?[\w-]+/?)+", action := first(step.get("uses"))):
            for path in (folder / action).glob("action.y*ml"):
                yield from map(table, items(table(read_yaml(path), "runs").get("steps")))


def _expand(matrix: Mapping[str, Any]) -> list[_Combination]:
    """Expand a job matrix as GitHub does."""
    lists = {key: items(each) for key, each in matrix.items() if key not in ("include", "exclude")}
    lists = {key: each for key, each in lists.items() if each}
    every = islice(product(*lists.values()), _MOST_JOBS) if lists else ()
    excluded = [table(each) for each in items(matrix.get("exclude"))]
    combinations = [
        combination
        for combination in (dict(zip(lists, each, strict=True)) for each in every)
        if not any(each and each.items() <= combination.items() for each in excluded)
    ]
    added = []
    for more in map(table, items(matrix.get("include"))[:_MOST_JOBS]):
        fitting = [c for c in combinations if all(c[k] == more[k] for k in more.keys() & lists)]
        for combination in fitting:
            combination.update(more)
        added += [] if fitting else [more]
    return [*combinations, *added] or [{}]


def _flat(combination: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in combination.items():
        yield from _flat(value) if isinstance(value, dict) else [(key, str(value))]


def _system(combination: _Combination) -> str:
    named = re.compile(r"(?i)os|platform|runs.on|runner|operating.system|.*[-_]os|os[-_].*")
    return " ".join(value for key, value in _flat(combination) if named.fullmatch(key))


class _MatrixReader:
    """Turns the combinations of a job matrix into variants."""

    def __init__(self, required: set[str], pinned_by: Mapping[str, str]) -> None:
        self._required, self._pinned_by = required, pinned_by
        self.unused: list[str] = []

    def variant(self, combination: _Combination) -> Variant | None:
        """Return None for one that no cell can stand for."""
        python, mpi, pins = "", "", []
        for key, value in _flat(combination):
            stem = re.sub(r"-?(versions?|ver)$", "", values.canonical(key))
            if stem in ("python", "py"):
                if _OTHER_PYTHON.fullmatch(value):
                    self.unused.append(f"{key} {value}, which no cell can have")
                    return None
                python = f"3.{minor[1]}" if (minor := _PYTHON.fullmatch(value)) else ""
            elif "mpi" in stem and (known := _MPIS.get(values.canonical(value).replace("-", ""))):
                mpi = known
            elif found := self._pins(key, stem, value):
                pins += found
            elif value.lower() not in _NEWEST and not _system({key: value}) and key != "runs-on":
                self.unused.append(f"the key {key}" if not self._package(key, stem) else value)
        return Variant(python, mpi, tuple(pins))

    def _package(self, key: str, stem: str) -> str:
        catalog = builtin_catalog()
        if (axis := catalog.axis_named(stem)) in catalog.every_kind:
            return HOROVOD if axis == HOROVOD else catalog.kinds[axis].distribution
        return self._pinned_by.get(key) or (stem if stem in self._required else "")

    def _pins(self, key: str, stem: str, value: str) -> list[str]:
        """Read a package's version, as in `torch: 2.1.0`, or whole requirements."""
        if (package := self._package(key, stem)) and re.match(r"v?\d|[<>=~]", value):
            value = package + re.sub(r"^v?(?=\d)", "==", value.replace(" ", ""))
        with suppress(ValueError):
            if re.search(r"\w[<>=~]=?\d", value):
                return [values.requirement(word.strip("'\"")) for word in value.split()]
        return []
