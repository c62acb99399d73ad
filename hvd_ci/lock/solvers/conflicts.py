"""Trace a resolution that failed to the line of the matrix that can mend it."""

import re

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hvd_ci.guest.build.tool_output import what_failed
from hvd_ci.matrix.axes import HOROVOD
from hvd_ci.matrix.model import Cell, Matrix, Role
from hvd_ci.spec import requirements
from hvd_ci.spec.compiled_packages import CompiledPackage, other_packages
from hvd_ci.support.errors import Failed

_BUILDING = re.compile(r"Failed to (?:download and )?build\s+`([\w.-]+)(?:==([^`]+))?")
_OTHER_NAME = re.compile(r"metadata\s+name\s+`(.+?)`\s+does\s+not\s+match\s+given\s+name\s+`(.+?)`")
_FROM_GIT = re.compile(r"Failed to download and build\s+`([\w.-]+ @ git\+[^`]+)`")
_STAND_IN = re.compile(r" ?(@ |\(from )?file://\S+/stand-ins/\S+\.whl\)?")


def explain(matrix: Matrix, cell: Cell, output: str, date: str | None) -> Failed:
    """Turn uv's output into an error with a remedy."""
    if re.search(r"Failed to build `horovod @ file:", output):
        return Failed(
            f"Horovod's setup.py fails [setup-py]\n{what_failed(output)}",
            f"Correct setup.py in the source that {matrix.place(cell, HOROVOD)} names.",
        )
    remedy = _build_remedy(matrix, cell, output) or _conflict_remedy(matrix, cell, output)
    # uv's hints about a build speak of its own settings.
    output = output.partition("\nhint: ")[0].rstrip() if _BUILDING.search(output) else output
    if date:
        remedy += f" Only releases up to {date[:10]} were considered; `as-of` moves that."
    return Failed(f"its packages do not resolve:\n{_STAND_IN.sub('', output)}", remedy)


def misnamed_remedy(matrix: Matrix, cell: Cell, name: str, called: str) -> str:
    """Return the remedy for a source whose own name is not the one that the matrix uses."""
    if name not in cell.packages:
        return f"Call it {called} at {matrix.place(cell, 'pip')}, or in the file that names it."
    return f"At {_declaration(matrix, name)}, give {name} `distribution: {called}`."


def _build_remedy(matrix: Matrix, cell: Cell, output: str) -> str | None:
    """Return the remedy for a package whose metadata could not be built, if that is the error."""
    built = {each.distribution: each.name for each in other_packages(cell)}
    if (other := _OTHER_NAME.search(output)) and other[2] in built:
        return misnamed_remedy(matrix, cell, built[other[2]], other[1])
    if not (failed := _BUILDING.search(output)):
        return None
    name = canonicalize_name(failed[1])
    if git := _FROM_GIT.search(output):
        # uv has none of the user's credentials.
        return f'In the matrix, add `overrides: ["{git[1]}"]`.'
    missing = re.findall(r"No module named '(\w+)", output)
    after = [axis for axis in cell.packages if axis in missing]
    after += ["mpi"] if re.search(r"mpicc|mpi\.h", output) else []
    if (axis := built.get(name, "")) in cell.packages:
        return (
            f"Its setup.py has to run to say what it requires. At {_declaration(matrix, axis)}, "
            f"give {axis} the `compile.after` or `compile.env` that it lacks, or at "
            f"{matrix.place(cell, 'build-constraints', axis)} add `build-constraints`."
        )
    if name == HOROVOD and cell.horovod:
        return (
            f"At {matrix.place(cell, HOROVOD)}, give another release, or limit the tools that run "
            "its setup.py with `build-constraints`."
        )
    if name not in built and (unset := cell.catalog.compiled_axis(name)):
        return needs_its_axis(matrix, cell, unset, failed[2] or "VERSION").remedy
    place = matrix.place(cell, "pip", "extra-pip")
    if after:
        # Only a package that the cell names is compiled before its requirements are known.
        listed = name in map(requirements.name_in, cell.requested.all_of("pip"))
        more = [] if listed else [f"`extra-pip: [{name}]`"]
        more += ["`controller: openmpi`"] if "mpi" in after and not cell.controller.has_mpi else []
        return (
            f"{name} has to be compiled after {' and '.join(after)}. Declare it: "
            f"`packages: {{{name}: {{compile: {{after: [{', '.join(after)}]}}}}}}`."
            + (f" At {place}, add {' and '.join(more)}." if more else "")
        )
    if cell.resolution == "lowest" and name in _unbounded(cell):
        return (
            f"With `resolution: lowest`, each requirement needs a lower bound. Give one to "
            f"{', '.join(_unbounded(cell))}, in its file or under `constraints` at "
            f"{matrix.place(cell, 'constraints', 'resolution')}."
        )
    return (
        f"At {place}, ask for a version of {name} that has a wheel, or limit the tools that "
        "build it with `build-constraints`."
    )


def _unbounded(cell: Cell) -> list[str]:
    """List the requirements that have no lower bound."""
    asked = cell.requested.all_of("pip")
    limits = map(Requirement, [*asked, *requirements.constraints(cell, with_files=True)])
    bounded = {
        canonicalize_name(each.name)
        for each in limits
        if any(clause.operator in (">", ">=", "==", "~=") for clause in each.specifier)
    }
    return sorted({*map(requirements.name_in, asked)} - bounded)


def _conflict_remedy(matrix: Matrix, cell: Cell, output: str) -> str:
    words = {canonicalize_name(word) for word in re.findall(r"[A-Za-z][\w.-]*\w", output)}
    keys = [a for a in cell.packages if requirements.distribution_of(cell, a) in words]
    keys += [HOROVOD] if HOROVOD in words else []
    roles: tuple[Role, ...] = ("pip", "constraints", "overrides")
    keys += [r for r in roles if words & {*map(requirements.name_in, cell.requested.all_of(r))}]
    places = dict.fromkeys(matrix.place(cell, key) for key in keys or ["pip"])
    remedy = f"Change the versions that conflict, at {', '.join(places)}."
    if cell.existing:
        return f"{remedy} Existing packages stay as they are, unless `overrides` names them."
    return f"{remedy} `overrides` sets aside what a package declares."


def _declaration(matrix: Matrix, axis: str) -> str:
    own = matrix.catalog.own.get(axis)
    return f"{matrix.path.name}:{own.line}" if own else f"`packages` in {matrix.path.name}"


def has_no_source(matrix: Matrix, cell: Cell, name: str, version: str) -> Failed:
    return Failed(
        f"{name} {version} is to be compiled, and its index has only wheels of it",
        f"Remove {name} from `--no-binary`, or ask for a version that has a source package, at "
        f"{matrix.place(cell, name, 'pip')} or in a file that it names.",
    )


def built_too_late(matrix: Matrix, cell: Cell, package: CompiledPackage, name: str) -> Failed:
    """Make the error for a build requirement that the cell takes from a folder or git ref."""
    what = package.name if package.name in cell.packages else package.distribution
    return Failed(
        f"{what} is built with {name}, which the cell compiles too, and not before it",
        f"At {_declaration(matrix, what)}, declare both, with {name} under `compile.after` of "
        f"{what}.",
    )


def needed_to_build(matrix: Matrix, cell: Cell, axis: str, version: str, what: str) -> Failed:
    """Make the error for a build requirement that has to be compiled itself."""
    steps = [] if axis in cell.packages else [needs_its_axis(matrix, cell, axis, version).remedy]
    described = cell.kinds[what].compile if what in cell.packages else None
    if described and axis not in described.after:
        steps.append(f"At {_declaration(matrix, what)}, add {axis} to `compile.after` of {what}.")
    usual = f"Declare {what} under `packages`, with {axis} under `compile.after`."
    return Failed(
        f"{what} is built with {axis} {version}, which has no wheel", " ".join(steps) or usual
    )


def needs_its_axis(matrix: Matrix, cell: Cell, axis: str, version: str) -> Failed:
    """Make the error for a package that has to be compiled, and so has to be an axis."""
    described = matrix.catalog.every_kind[axis].compile
    lacks_mpi = axis != HOROVOD and described and "mpi" in described.after
    more = ", and `controller: openmpi`" if lacks_mpi and not cell.controller.has_mpi else ""
    if axis == HOROVOD and not cell.frameworks:
        more = f", and a version of {' or '.join(cell.catalog.frameworks)}"
    return Failed(
        f"its packages need {axis} {version}, which has no wheel and is not set for this cell",
        f"At {matrix.place(cell, axis)}, give the cell `{axis}: {version}`{more}.",
    )
