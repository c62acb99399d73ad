"""Read the cell names of Horovod's own CI, and make short labels for long names."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from hvd_ci.matrix.expand.catalog import builtin_catalog
from hvd_ci.results.model import Axes, Snapshot

_SERVICE = re.compile(r"test-(cpu|gpu|mixed)-([a-z-]+?)-(py[0-9][\w.-]*)")
_VERSION = re.compile(r"([a-z]+?)(head|[0-9]\w*)")
_SHORT = 44
REFERENCE = "reference"


def service_in(folder: Path) -> str | None:
    """Return the compose service that a folder of loose JUnit files is named after, if any."""
    matches = (_SERVICE.search(part) for part in reversed(folder.parts))
    return next((service[0] for service in matches if service), None)


def axes_in(name: str) -> Axes:
    """Return the axes that a service's name spells, for results with no cell.json."""
    service = _SERVICE.fullmatch(name)
    if not service:
        return {}
    axes = {"device": service[1], "controller": service[2]}
    named = {"py": "python"}
    for axis, kind in builtin_catalog().kinds.items():
        if kind.always_named:
            named[kind.short_name or axis] = axis
    for version in filter(None, map(_VERSION.fullmatch, service[3].split("-"))):
        if version[1] in named:
            axes[named[version[1]]] = version[2].replace("_", ".")
    return axes


def comparable(axes: Axes) -> Axes:
    """Give each value one spelling, and `resolution` its default where the axes lack it."""
    if not axes:
        return axes
    plain = {
        axis: value and re.sub(rf"^{re.escape(axis)}==(?=[\w.+!]+$)", "", value)
        for axis, value in axes.items()
    }
    return {**plain, "resolution": axes.get("resolution") or "highest"}


def describe(axis: str, value: str | None) -> str:
    """Return an axis and its value in words, as in `torch 2.1.2` or `no mxnet`."""
    if value is None:
        return f"no {axis}"
    # A whole requirement has the name in it already.
    return value if re.match(rf"{re.escape(axis)}\s*([<>=!~;\[]|$)", value) else f"{axis} {value}"


def label_cells(cells: Sequence[Snapshot]) -> tuple[Snapshot | None, dict[str, str]]:
    """Pick the most typical cell, and call the others by how they differ from it."""
    labels = {cell.name: cell.name or "(no cell)" for cell in cells}
    typed = [cell for cell in cells if cell.axes]
    if len(typed) < 2 or all(len(cell.name) <= _SHORT for cell in typed):
        return None, labels
    axes = {cell.name: comparable(cell.axes) for cell in typed}
    common = Counter(item for each in axes.values() for item in each.items())
    reference = max(typed, key=lambda cell: sum(common[item] for item in axes[cell.name].items()))
    short = {name: _difference(each, axes[reference.name]) for name, each in axes.items()}
    short[reference.name] = REFERENCE
    uses = Counter(short.values())
    for name, label in short.items():
        # A name that someone chose is better than any label.
        if label and uses[label] == 1 and (label == REFERENCE or _SERVICE.match(name)):
            labels[name] = label
    return reference, labels


def _difference(axes: Axes, reference: Axes) -> str:
    """Return a label for the axes that differ from the reference's."""
    differing = [axis for axis in {**reference, **axes} if axes.get(axis) != reference.get(axis)]
    parts = [
        value if axis in ("device", "controller") else describe(axis, value)
        for axis in differing
        if (value := axes.get(axis)) is not None
    ]
    absent = [axis for axis in differing if axes.get(axis) is None]
    if absent:
        parts.append("no " + "/".join(absent))
    return ", ".join(parts)
