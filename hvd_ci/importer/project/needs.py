"""What a project needs of a cell, and that as the keys of a matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from hvd_ci.importer.project.entries import Entry
from hvd_ci.importer.project.metadata import Metadata
from hvd_ci.matrix.expand.catalog import builtin_axis_of, builtin_catalog, can_name_an_axis
from hvd_ci.spec.requirements import with_extras

Axes = dict[str, str]


@dataclass
class Needs:
    folder: Path
    about: Metadata
    entries: list[Entry]
    # As far as they can be read without resolving.
    requirements: Sequence[Requirement]
    pythons: Sequence[str]
    # The releases of Horovod that it takes. None if it does not use Horovod.
    horovod: SpecifierSet | None = None
    # The frameworks that it uses Horovod with, the likeliest first. A cell needs one of them.
    with_horovod: Sequence[str] = ()
    # The axes that a cell must have, whether or not a requirement brings them.
    axes: list[str] = field(default_factory=list)
    # What is compiled, by its axis, with what each comes after.
    compiled: dict[str, list[str]] = field(default_factory=dict)
    mpi: bool = False
    cuda: bool = False
    as_of: str = "none"
    # Where images/ and results/ go, if they cannot be beside the project's own folders.
    output_folder: str = ""

    @property
    def own_axis(self) -> str:
        """Return the axis that the project is, if it is compiled."""
        name = self.about.name
        return builtin_axis_of(name) or (name if can_name_an_axis(name) else "project")

    @property
    def declared(self) -> list[str]:
        """List the packages that are no built-in axes, and that something is compiled after."""
        after = dict.fromkeys(axis for each in self.compiled.values() for axis in each)
        return [axis for axis in after if axis != "mpi" and axis not in builtin_catalog().kinds]

    def packages(self) -> dict[str, object]:
        after = {name: {"after": each} if each else {} for name, each in self.compiled.items()}
        compiled: dict[str, dict[str, object]] = {n: {"compile": each} for n, each in after.items()}
        if self.own_axis in compiled and not can_name_an_axis(self.about.name):
            compiled[self.own_axis]["distribution"] = self.about.name
        return {**{name: {} for name in self.declared}, **compiled}

    def fixed_axes(self) -> dict[str, object]:
        """Return the axes that all of its cells have in common."""
        axes: dict[str, object] = {"device": "gpu"} if self.cuda else {}
        axes |= {name: name for name in self.declared}
        axes |= {self.own_axis: {"path": "."}} if self.own_axis in self.compiled else {}
        return {**axes, "as-of": self.as_of}

    @property
    def extras(self) -> list[str]:
        return [each.text[2:-1] for each in self.entries if each.is_project and each.text != "."]

    def merged(self) -> list[Entry]:
        """List the entries, with one for the project and all its extras."""
        whole = with_extras(".", self.extras)
        kept = (each for each in self.entries if each.text == "." or not each.is_project)
        return [replace(each, text=whole) if each.is_project else each for each in kept]

    def installed(self) -> list[Entry]:
        """List the entries. A compiled project is an axis, so its entry only adds extras."""
        is_axis = self.own_axis in self.compiled
        return [each for each in self.merged() if not (is_axis and each.text == ".")]

    def document(self, axes: Axes, pins: Sequence[str]) -> dict[str, object]:
        """Return a matrix of one cell."""
        baseline = {**axes, **self.fixed_axes(), **settings(self.installed()), "extra-pip": pins}
        return {"packages": self.packages(), "baseline": baseline}


def is_built_on_mpi(axis: str) -> bool:
    """Tell a built-in package that is compiled after MPI, as mpi4py is."""
    kind = builtin_catalog().kinds.get(axis)
    return bool(kind and kind.compile and "mpi" in kind.compile.after)


def settings(entries: Sequence[Entry]) -> Mapping[str, list[str]]:
    keys = dict.fromkeys(each.key for each in entries)
    return {key: [each.text for each in entries if each.key == key] for key in keys}
