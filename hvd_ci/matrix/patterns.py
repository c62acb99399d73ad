"""Read a pattern on one axis: a value, a version range, `any`, `none` or `nightly`."""

import re
from contextlib import suppress

from packaging.specifiers import SpecifierSet

from hvd_ci.matrix import values
from hvd_ci.matrix.axes import EXISTING, HOROVOD, Controller, Device, PackageAxes
from hvd_ci.matrix.document import is_null
from hvd_ci.matrix.problems import quoted

KEYWORDS = {
    "device": tuple(device.value for device in Device),
    "controller": tuple(controller.value for controller in Controller),
    "compile": ("apart", "together"),
    "resolution": ("highest", "lowest"),
}


def read_pattern(catalog: PackageAxes, axis: str, value: object) -> str:
    """Return a pattern in its one spelling. Raise ValueError if it means nothing on this axis."""
    if is_null(value):
        return "none"
    line = values.text(value)
    word = values.canonical(line)
    if word == "any":
        return word
    if axis in KEYWORDS:
        negation = "!=" if line.startswith("!=") else ""
        return negation + values.keyword(line.removeprefix(negation), KEYWORDS[axis])
    if axis == "as-of":
        return str(values.as_of(line))
    has_sources = axis == HOROVOD or axis in catalog.kinds
    if axis in ("base", "tags") or (has_sources and line.startswith(("path:", "git:"))):
        return line
    if (has_sources and word in ("release", "path", "git")) or (axis, word) == ("python", EXISTING):
        return word
    if axis in catalog.kinds and re.fullmatch(r"\+[a-z0-9.]+", line):
        return line
    if versions := _versions(axis, line):
        return versions
    if axis in catalog.kinds:
        with suppress(ValueError):
            if package := values.package(catalog.spellings(axis), line):
                return package.text
    raise ValueError(
        f'{quoted(line)} is not a version. Write one, a range such as ">=2,<2.2", any or none.'
    )


def _versions(axis: str, line: str) -> str | None:
    """Return a version or a range as a specifier, or None if it is neither."""
    if values.release(line) and axis in ("python", "cuda"):
        line += ".*"
    try:
        versions = SpecifierSet(line if line[0] in "<>=!~" else f"=={line}")
    except ValueError:
        return None
    return None if "===" in line else str(versions)
