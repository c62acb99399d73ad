"""The packages that a matrix knows: the built-in folders, and those that it declares."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import packaging
import pydantic
from packaging.utils import canonicalize_name

from hvd_ci import packages
from hvd_ci.matrix import values
from hvd_ci.matrix.axes import HOROVOD
from hvd_ci.matrix.document import Node, Table, Text, is_null, read_document
from hvd_ci.matrix.model import Catalog
from hvd_ci.matrix.problems import Problems, quoted, suggest
from hvd_ci.matrix.schema.matrix_format import CellSection
from hvd_ci.matrix.schema.package_format import COMMON_LAYER, COMPILED_LAYER, Compile, PackageKind
from hvd_ci.matrix.schema.section import ReadContext
from hvd_ci.support.derived import derived
from hvd_ci.support.files import PACKAGE

# Each description, with where to put its mistakes and the line of its name.
_Descriptions = Mapping[str, tuple[Node, Problems, int]]

MOST_DECLARED = 200
# A rule may speak of any package, so these keys of all of them are read before the rest.
_IDENTITY = ("distribution", "aliases")
# The keys of a cell, of an exclusion and of `list --json`, and words that stand where axes do.
_RESERVED = {*CellSection.known(), "reason", "suites", "refused", "notes", "tag", "mpi", "all"}
_RESERVED -= {HOROVOD}
_BUILT_IN_ONLY = ("extension", "tests", "compose_argument")
_OWN_LAYER_PREFIXES = ("conda-", "source-", "backend", "existing")
_OWN_FOLDERS = "python toolchain mpi cuda conda apt build backend inputs source".split()  # noqa: SIM905


@cache
def builtin_catalog() -> Catalog:
    descriptions, code = packages.descriptions(), sorted((PACKAGE / "matrix").rglob("*.py"))
    versions = (pydantic.VERSION, packaging.__version__)
    inputs: list[Path | str] = [*versions, *descriptions, *descriptions.values(), *code]
    return derived(inputs, lambda: _read_builtin(descriptions))


def _read_builtin(descriptions: Mapping[str, Path]) -> Catalog:
    written = {}
    for name, path in descriptions.items():
        problems = Problems(path)
        written[name] = (_description(problems), problems, 1)
    catalog = _extended({}, written)
    for _, problems, _ in written.values():
        problems.raise_if_any()
    return catalog


def builtin_axis_of(distribution: str) -> str | None:
    """Return the built-in axis that a distribution belongs to, if any."""
    name = canonicalize_name(distribution)
    for axis, kind in builtin_catalog().kinds.items():
        known = [kind.distribution, *(variant.distribution for variant in kind.variants)]
        if name in known or re.fullmatch(kind.rivals, name):
            return axis
    return None


def _description(problems: Problems) -> Node:
    """Read a package.yaml. A plain package needs no key, so it may hold nothing but comments."""
    lines = problems.path.read_bytes().splitlines()
    blank = all(line.strip()[:1] in (b"", b"#") for line in lines)
    return Table() if blank else read_document(problems)


def can_name_an_axis(name: str) -> bool:
    try:
        return values.axis_name(name) not in _RESERVED
    except ValueError:
        return False


def read_catalog(declared: Node | None, problems: Problems) -> Catalog:
    """Return the built-in packages and those that a matrix declares.

    An entry with a built-in package's name changes only the keys that it gives.
    """
    builtin = builtin_catalog()
    if declared is None or is_null(declared):
        return builtin
    if not isinstance(declared, Table):
        problems.stop(declared.line, "packages: expected `NAME: {}` for each, as in `timm: {}`.")
    if len(declared) > MOST_DECLARED:
        problems.stop(declared.line, f"packages: the limit is {MOST_DECLARED}. Use `pip` for some.")
    written: dict[str, tuple[Node, Problems, int]] = {}
    for typed, node in declared.items():
        try:
            name = builtin.axis_named(values.axis_name(typed))
            if name in _RESERVED:
                raise ValueError(
                    f"{quoted(typed)} is a key of a cell already. Choose another name."
                )
            if name in written:
                raise ValueError(f"duplicate key: {quoted(typed)} is `{name}`. Keep one.")
            if isinstance(node, Text) and not is_null(node):
                problems.add(
                    typed.line,
                    f"packages: write `{name}: {{}}` and its version in `baseline` or `cells`.",
                )
                node = Table()
            written[name] = (node, problems, typed.line)
        except ValueError as error:
            problems.add(typed.line, f"packages: {error}")
    catalog = _extended(builtin.every_kind, written)
    for name, (_, _, line) in written.items():
        of_keys = _unused_keys(name, catalog.own[name])
        for mistake in (*of_keys, *_compile_mistakes(name, catalog)):
            problems.add(line, f"{name}: {mistake}")
    return catalog


def _extended(known: Mapping[str, PackageKind], written: _Descriptions) -> Catalog:
    """Return a catalog of the known packages, with these descriptions read and added."""

    def catalog_of(own: Mapping[str, PackageKind]) -> Catalog:
        kinds = dict(known)
        for name, kind in own.items():
            start = known.get(name) or kind.model_copy(update={"distribution": name})
            changes = {**kind.given, "rules": start.rules if name in known else kind.rules}
            if start.compile and kind.compile:
                changes["compile"] = _merge_compile(start.compile, kind.compile)
            kinds[name] = start.model_copy(update=changes)
        ordered = sorted(kinds.items(), key=lambda item: item[1].order)
        return Catalog(dict(ordered), own if known else {})

    names = catalog_of({name: _identity(node, at) for name, (node, at, _) in written.items()})
    catalog = catalog_of(
        {
            name: PackageKind.read(node, ReadContext(at, names))
            for name, (node, at, _) in written.items()
        }
    )
    for name, (_, problems, line) in written.items():
        for mistake in _conflicts(name, catalog):
            problems.add(line, f"{name}: {mistake}")
    return catalog


def _merge_compile(first: Compile, more: Compile) -> Compile:
    changes = {
        "after": (*first.after, *more.after),
        "env": {**first.env, **more.env},
        "builder": more.builder or first.builder,
        "or_wheel": more.or_wheel or first.or_wheel,
    }
    return first.model_copy(update=changes)


def _identity(node: Node, problems: Problems) -> PackageKind:
    """Read only the keys that give a package its names."""
    given = node.items() if isinstance(node, Table) else ()
    keys = Table({Text(key): value for key, value in given if values.canonical(key) in _IDENTITY})
    # The whole description is read next, and that reports the mistakes.
    return PackageKind.read(keys, ReadContext(Problems(problems.path), Catalog({})))


def _conflicts(name: str, catalog: Catalog) -> Iterator[str]:
    """Yield a mistake for each name that a package takes from another, or that does not exist."""
    kind = catalog.every_kind[name]
    others = {other: each for other, each in catalog.every_kind.items() if other != name}
    taken = {*_RESERVED, *others, *(alias for each in others.values() for alias in each.aliases)}
    for alias in taken.intersection(kind.aliases):
        yield f"the alias {alias} means something else already. Choose another."
    for other, each in others.items():
        own = canonicalize_name(kind.distribution)
        if own == canonicalize_name(each.distribution) or re.fullmatch(each.rivals, own):
            yield f"{kind.distribution} is the axis {other} already. Use that one."
    after = [each for each in (kind.compile.after if kind.compile else ()) if each != "mpi"]
    for named in filter(None, (kind.needs, kind.moves_with, *after)):
        if named not in others:
            yield f"there is no package {quoted(named)}. {suggest(named, others)}"
    layers = {COMMON_LAYER, COMPILED_LAYER, HOROVOD}
    layers.update(one.name for each in others.values() for one in each.layers)
    for layer in kind.layers:
        if layer.name in layers or layer.name.startswith(_OWN_LAYER_PREFIXES):
            yield f"the layer {layer.name} is taken. Choose another name."
        elif layer.name != name and not layer.holds:
            yield f"the layer {layer.name} would be empty. Call it {name}, or give it `holds`."
        layers.add(layer.name)
    if "PATH" in kind.env:
        yield "`env` would replace the cell's PATH. Remove it; a `conda` folder is put on PATH."
    folders = {*_OWN_FOLDERS, *(folder for each in others.values() for folder in each.conda)}
    for folder in folders.intersection(kind.conda):
        yield f"the conda folder {folder} is taken. Choose another name."


def _unused_keys(name: str, own: PackageKind) -> Iterator[str]:
    given = [key for key in own.given if key != "rules"]
    if name == HOROVOD:
        unused = [key for key in given if key != "compile"]
    else:
        of_wheels = ("layers", "warm_up") if own.compile else ()
        unused = [key for key in given if key in (*_BUILT_IN_ONLY, *of_wheels)]
    for key in unused:
        yield f"`{key.replace('_', '-')}` has no effect here. Remove it."


def _compile_mistakes(name: str, catalog: Catalog) -> Iterator[str]:
    kind = catalog.every_kind[name]
    if not kind.compile:
        return
    if kind.extension:
        yield "a framework of Horovod's is installed from its wheel. Remove `compile`."
    elif name == "together" or name.startswith("git-"):
        yield "that name is taken. Call the axis otherwise, and set `distribution`."
    builder = kind.compile.builder
    if (builder == HOROVOD) != (name == HOROVOD):
        yield "Horovod needs the builder `horovod`, which builds nothing else. Remove `builder`."
    elif builder and builder not in (known := packages.builders()):
        yield f"there is no builder {quoted(builder)}. {suggest(builder, known)}"
    if HOROVOD in kind.compile.after and name != HOROVOD:
        yield "Horovod is compiled last. Remove it from `after`."
    before = {n: each.compile.after for n, each in catalog.every_kind.items() if each.compile}
    try:
        TopologicalSorter(before).prepare()
    except CycleError as error:
        if name in (circle := error.args[1]):
            yield f"`after` leads in a circle: {', '.join(circle)}. Remove one."
