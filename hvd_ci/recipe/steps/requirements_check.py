"""The step that checks what the built packages require against the lock."""

from collections.abc import Iterable, Iterator

from packaging.requirements import Requirement

from hvd_ci.builders.step import Step
from hvd_ci.matrix.axes import HOROVOD, Checkout
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.matrix.pip import projects
from hvd_ci.matrix.pip.markers import NEVER, on_each_platform
from hvd_ci.spec import requirements
from hvd_ci.spec.compiled_packages import compiled_packages


def _names(texts: Iterable[str]) -> list[str]:
    """Reduce requirements to names and extras, since an address has no place in a Dockerfile."""
    each = map(Requirement, texts)
    return sorted({requirements.with_extras(it.name, sorted(it.extras)) for it in each})


def _built(cell: Cell) -> list[str]:
    """List the packages whose setup.py may say other things in a build than it did for the lock."""
    packages = compiled_packages(cell)
    return [each.with_extras for each in packages if each.source or each.name != HOROVOD]


def roots_and_overrides(cell: Cell) -> tuple[list[str], list[str]]:
    """Return what the cell asks for besides its lock's `requirements`, and what it overrides."""
    asked = cell.requested
    roots = [*(text for role, text in asked.read if role == "pip"), *_built(cell)]
    roots += [requirements.horovod(cell)] if cell.horovod else []
    overrides = [*requirements.overrides(cell, with_files=True)]
    for file in asked.files:
        # These are left to uv, unread.
        exact = [requirements.name_in(line) for line in file.lines if "===" in line]
        {"pip": roots, "overrides": overrides}.get(file.role, []).extend(exact)
    overrides += [each.distribution for each in asked.git if each.overrides]
    overrides += [
        it.distribution
        for it in (*asked.projects, *asked.compiled)
        if it.distribution in asked.sourced
    ]
    holding = (t for t in overrides if any(on_each_platform(t.partition(";")[2], cell.python)))
    kept = set(map(requirements.name_in, holding))
    return _names(roots), [
        each if requirements.name_in(each) in kept else each + NEVER for each in _names(overrides)
    ]


def check_requirements(matrix: Matrix, cell: Cell) -> Iterator[Step]:
    """Yield the step, if the cell builds anything that needs it."""
    if not (built := _built(cell)):
        return
    roots, overrides = roots_and_overrides(cell)
    command = ["build.check_requirements", *built, *(f"--override={each}" for each in overrides)]
    # A project is in no image, so only one that lists its requirements can answer for them here.
    described = (projects.read_pyproject(matrix.root / it.path) for it in cell.requested.projects)
    editable = any(isinstance(each.source, Checkout) for each in compiled_packages(cell))
    if editable and all(map(projects.static_metadata, described)):
        command += ["--no-others", *(f"--root={each}" for each in roots if each not in built)]
    yield Step("check-requirements", "checking the built packages' requirements", tuple(command))
