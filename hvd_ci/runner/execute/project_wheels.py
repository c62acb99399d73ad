"""Build a wheel of each project that a cell's `pip` names, unless a stored one still holds."""

import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from hvd_ci.engines.protocol import Launch
from hvd_ci.guest.harness.protocol.job import Exchange
from hvd_ci.matrix.axes import Device
from hvd_ci.matrix.model import Cell, Matrix, Project
from hvd_ci.matrix.pip.projects import read_pyproject
from hvd_ci.recipe.steps.requirements_check import roots_and_overrides
from hvd_ci.runner.launch.watch import LaunchContext, tail, wait_for
from hvd_ci.runner.project.build_copy import copy_project
from hvd_ci.runner.project.folders import sources_of
from hvd_ci.runner.reuse import reads
from hvd_ci.runner.reuse.key import WheelContents
from hvd_ci.runner.reuse.wheels import Built, WheelStore
from hvd_ci.support import digests, processes, progress
from hvd_ci.support.errors import Failed
from hvd_ci.support.files import GUEST, cache_folder

PROJECT_PROGRAM = ("python", str(GUEST / "run.py"), "project")
_LOG = "output.log"
# pip ends with lines of its own, which only point to what the backend or the compiler said.
_REASON = re.compile(r"(?m)^\s*(\S*(?:Error|Exception)\b:.*|.*(?:error|ERROR): .*)$")
_NO_REASON = re.compile(
    r"subprocess-exited|metadata-generation|Failed (to )?build|wheel-build|failed with exit"
)


class NotInstallable(Failed):
    def __init__(self, message: str, remedy: str, output: str) -> None:
        super().__init__(message, remedy)
        self.output = output


@dataclass(frozen=True)
class ProjectWheels:
    # The folder of the wheels that each launch installs.
    wheels: Path | None = None
    # The source of each of those, and of each package that was compiled from a folder.
    sources: Mapping[str, Path] = field(default_factory=dict)
    # The sources that were given with -e.
    editable: tuple[Path, ...] = ()
    # The digest of what the wheels hold.
    digest: str = ""
    contents: WheelContents = field(default_factory=WheelContents)


def prepare(
    matrix: Matrix,
    cell: Cell,
    context: LaunchContext,
    folder: Path,
    seconds: float,
    results: Sequence[Path],
    store: WheelStore | None,
) -> ProjectWheels:
    """Put the wheels into `folder`, which must be empty and last for the run.

    With no `store` they are to be shipped, and get no file that git ignores.
    """
    compiled = sources_of(matrix, cell)
    folders = {each: (matrix.root / each.path).resolve() for each in cell.requested.projects}
    editable = tuple(source for each, source in folders.items() if each.editable)
    # One that is compiled is in the image already.
    folders = {each: source for each, source in folders.items() if source not in compiled.values()}
    if not folders:
        return ProjectWheels(None, compiled, editable, digests.of_json({}))
    builder = _Builder(matrix, cell, context, folder, seconds, results, store)
    built = (store and store.take(builder.wheels)) or builder.build(folders)
    sources = compiled | {name: Path(source) for name, source in built.sources.items()}
    digest = digests.of_json(built.files)
    return ProjectWheels(builder.wheels, sources, editable, digest, WheelContents.of(built.files))


@dataclass(frozen=True)
class _Builder:
    matrix: Matrix
    cell: Cell
    context: LaunchContext
    folder: Path
    seconds: float
    results: Sequence[Path]
    store: WheelStore | None

    @property
    def wheels(self) -> Path:
        return self.folder / "wheels"

    def build(self, folders: Mapping[Project, Path]) -> Built:
        built = Built()
        extras: dict[Path, tuple[str, ...]] = {}
        self.wheels.mkdir()
        for project, source in folders.items():
            before = set(self.wheels.iterdir())
            progress.step(self.cell.name, f"building the project {project.path}")
            self._build_one(project.path, source, built, traces=True, quickly=True)
            for wheel in set(self.wheels.iterdir()) - before:
                built.sources[wheel.name.partition("-")[0]] = str(source)
                built.files |= _digests_in(wheel)
                extras[wheel] = project.extras
        if not (self.store and self.store.unpack_like_earlier(self.wheels, built)):
            self._check_and_unpack(extras)
        if self.store:
            self.store.add(self.wheels, built)
        return built

    def _build_one(
        self, named: str, source: Path, built: Built, traces: bool, quickly: bool
    ) -> None:
        """Build in a copy, and again where the tracer or a mounted folder may be why it failed.

        Done `quickly`, large folders are mounted, and a named backend is called without pip.
        """
        matrix, store = self.matrix, self.store
        data = (Path(d.folder).expanduser() for s in matrix.suites for d in s.data if d.folder)
        linked = {*((matrix.root / each).resolve() for each in data), *self.results, cache_folder()}
        with processes.scratch(self.folder) as work:
            began = work.stat().st_ctime_ns
            copy = copy_project(
                source, matrix.root, work / "copy", {*linked, self.folder},
                to_ship=not store, mount_data_sets=bool(quickly and store and store.can_mount),
            )  # fmt: skip
            backend = json.dumps(_backend_of(source) if quickly and store else [])
            request = (str(self.wheels), str(copy.folder), str(copy.top), copy.archival, backend)
            launch = Launch(
                argv=(*PROJECT_PROGRAM, "build", *request),
                workdir=self.folder,
                env=dict(self.cell.env),
                writable=(self.folder,),
                readable=copy.needs,
                mounts=copy.data_sets,
                compiles=self.cell.device is Device.CPU,
            )
            if store and traces:
                launch = store.traced(launch, copy, work)
            failure = self._why_failed(launch, work)
            read = reads.read_answer(Exchange(work))
            output = tail(work / _LOG).replace(str(copy.folder), str(source))
            if store and not failure:
                store.note(built, copy, read, began)
        if failure and (read.untraceable or copy.data_sets) and not self.context.cancelled.is_set():
            self._build_one(named, source, built, traces and not read.untraceable, quickly=False)
        elif failure:
            raise NotInstallable(
                f"{self._place}: pip cannot install the project {named}: {failure}",
                "It is built with no network, by what its `build-system.requires` names. "
                "Correct the project, or add what it lacks to the cell's `pip` or `apt`.",
                output,
            )

    def _check_and_unpack(self, extras: Mapping[Path, Sequence[str]]) -> None:
        wanted = {str(wheel): names for wheel, names in extras.items()}
        request = json.dumps([wanted, *roots_and_overrides(self.cell)])
        argv = (*PROJECT_PROGRAM, "check", request, str(self.wheels) if self.store else "")
        if failure := self._why_failed(Launch(argv, writable=(self.wheels,)), self.folder):
            raise NotInstallable(
                f"{self._place}: the project does not fit the lock: {failure}",
                f"Its requirements have changed. Run `hvd-ci lock --upgrade {self.cell.name}`.",
                "",
            )

    @property
    def _place(self) -> str:
        return self.matrix.place(self.cell, "pip", "extra-pip")

    def _why_failed(self, launch: Launch, logs: Path) -> str | None:
        """Run a launch, and return why it failed, if it did."""
        context = self.context
        with closing(context.runner.start(context.image, launch, logs / _LOG)) as process:
            code = wait_for(process, self.seconds, context.cancelled)
        if code is None:
            return f"its build timed out after {self.seconds:g} s"
        return reason_in(tail(logs / _LOG)) if code else None


def _backend_of(project: Path) -> list[str]:
    """Return the backend that a project names, and its path. For any other project pip decides."""
    with suppress(ValueError, KeyError, TypeError):
        system = read_pyproject(project)["build-system"]
        named = [system["build-backend"], *system.get("backend-path", ())]
        if isinstance(system["requires"], list) and all(isinstance(each, str) for each in named):
            return named
    return []


def _digests_in(wheel: Path) -> dict[str, str]:
    """Return a digest of each of a wheel's files, without the dates that differ in each build."""
    with zipfile.ZipFile(wheel) as packed:
        return {
            each.filename: digests.of_bytes(packed.read(each))
            + (" executable" if each.external_attr >> 16 & 0o100 else "")
            for each in packed.infolist()
            if not each.filename.endswith(".dist-info/RECORD")
        }


def reason_in(output: str) -> str:
    """Return the line of pip's output that says why a build failed."""
    reasons = [line for line in _REASON.findall(output) if not _NO_REASON.search(line)]
    return str(reasons[-1] if reasons else output.rpartition("\n")[2]).strip()
