"""Build a wheel of each project that a cell's `pip` names, once for a run."""

import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from hvd_ci.engines.protocol import Launch
from hvd_ci.matrix.axes import Device
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.recipe.steps.requirements_check import roots_and_overrides
from hvd_ci.runner.launch.watch import LaunchContext, tail, wait_for
from hvd_ci.runner.project.build_copy import copy_project
from hvd_ci.runner.project.folders import sources_of
from hvd_ci.support import digests, progress
from hvd_ci.support.errors import Failed
from hvd_ci.support.files import GUEST, cache_folder, remove_tree

PROJECT_PROGRAM = ("python", str(GUEST / "run.py"), "project")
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


def prepare(
    matrix: Matrix,
    cell: Cell,
    context: LaunchContext,
    folder: Path,
    seconds: float,
    results: Sequence[Path],
    to_ship: bool,
) -> ProjectWheels:
    """Build the wheels in `folder`, which must be empty and last for the run."""
    wheels, work = folder / "wheels", folder / "work"
    wheels.mkdir()
    sources = sources_of(matrix, cell)
    extras: dict[Path, tuple[str, ...]] = {}
    data = (Path(d.folder).expanduser() for s in matrix.suites for d in s.data if d.folder)
    not_source = {*((matrix.root / each).resolve() for each in data), *results, cache_folder()}
    try:
        for at, project in enumerate(cell.requested.projects):
            named = project.path
            if (source := (matrix.root / named).resolve()) in sources.values():
                continue  # It is in the image already.
            before = set(wheels.iterdir())
            progress.step(cell.name, f"building the project {named}")
            copy = copy_project(source, matrix.root, work / str(at), {*not_source, folder}, to_ship)
            request = (str(wheels), str(copy.folder), str(copy.top), copy.archival)
            launch = Launch(
                argv=(*PROJECT_PROGRAM, "build", *request),
                workdir=folder,
                env=dict(cell.env),
                writable=(folder,),
                readable=copy.needs,
                compiles=cell.device is Device.CPU,
            )
            if failure := _why_failed(launch, replace(context, log=folder / f"{at}.log"), seconds):
                where = matrix.place(cell, "pip", "extra-pip")
                raise NotInstallable(
                    f"{where}: pip cannot install the project {named}: {failure}",
                    "It is built with no network, by what its `build-system.requires` names. "
                    "Correct the project, or add what it lacks to the cell's `pip` or `apt`.",
                    tail(folder / f"{at}.log").replace(str(copy.folder), str(source)),
                )
            for wheel in set(wheels.iterdir()) - before:
                sources[wheel.name.partition("-")[0]] = source
                extras[wheel] = project.extras
    finally:
        remove_tree(work)
    if extras:
        _check_requirements(
            matrix, cell, extras, replace(context, log=folder / "check.log"), seconds
        )
    editable = (matrix.root / each.path for each in cell.requested.projects if each.editable)
    return ProjectWheels(
        wheels if extras else None,
        sources,
        tuple(each.resolve() for each in editable),
        digests.of_json({wheel.name: _content_digest(wheel) for wheel in sorted(extras)}),
    )


def _content_digest(wheel: Path) -> str:
    """Return a digest of a wheel's files, without the dates that differ in each build."""
    with zipfile.ZipFile(wheel) as packed:
        files = {
            each.filename: [digests.of_bytes(packed.read(each)), each.external_attr >> 16 & 0o100]
            for each in packed.infolist()
            if not each.filename.endswith(".dist-info/RECORD")
        }
    return digests.of_json(sorted(files.items()))


def _check_requirements(
    matrix: Matrix,
    cell: Cell,
    extras: Mapping[Path, Sequence[str]],
    context: LaunchContext,
    seconds: float,
) -> None:
    request = [{str(wheel): names for wheel, names in extras.items()}, *roots_and_overrides(cell)]
    launch = Launch((*PROJECT_PROGRAM, "check", json.dumps(request)), readable=tuple(extras))
    if failure := _why_failed(launch, context, seconds):
        where = matrix.place(cell, "pip", "extra-pip")
        raise NotInstallable(
            f"{where}: the project does not fit the lock: {failure}",
            f"Its requirements have changed. Run `hvd-ci lock --upgrade {cell.name}`.",
            "",
        )


def _why_failed(launch: Launch, context: LaunchContext, seconds: float) -> str | None:
    """Run a launch, and return why it failed, if it did."""
    with closing(context.runner.start(context.image, launch, context.log)) as process:
        code = wait_for(process, seconds, context.cancelled)
    if code is None:
        return f"its build timed out after {seconds:g} s"
    return reason_in(tail(context.log)) if code else None


def reason_in(output: str) -> str:
    """Return the line of pip's output that says why a build failed."""
    reasons = [line for line in _REASON.findall(output) if not _NO_REASON.search(line)]
    return str(reasons[-1] if reasons else output.rpartition("\n")[2]).strip()
