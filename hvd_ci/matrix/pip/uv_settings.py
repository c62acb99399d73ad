"""The settings of uv that change what is installed, and that a cell does not follow."""

from collections.abc import Iterator

from packaging.utils import canonicalize_name

from hvd_ci.matrix.pip.reading import Setting
from hvd_ci.matrix.pip.tables import Place, Table

_COMPILE = "Declare the package under `packages`, with a `compile` that has `after` and `env`."
_VARIABLES = "Set the backend's variables for those under `compile.env`."
_WHEELS = "Write `--only-binary` in a requirement file."
_INSTEAD = {
    "exclude-newer": "Give the cell an `as-of`.",
    "exclude-newer-package": "Limit those packages under `constraints`.",
    "resolution": "Give the cell a `resolution`.",
    "prerelease": "Ask for a pre-release by its version, as in >=2.0rc1.",
    "dependency-metadata": "Correct what those packages require under `overrides`.",
    "no-index": "Name the index of each package under `indexes`.",
    "find-links": "Publish those files on an index, and name that under `indexes`.",
    "torch-backend": "Give torch a version with its build, as in 2.6.0+cpu.",
    "no-sources": "List a package under `overrides` to take it from the index.",
    **dict.fromkeys(("no-build", "no-build-package", "only-binary"), _WHEELS),
    **dict.fromkeys(("no-build-isolation", "no-build-isolation-package"), _COMPILE),
    **dict.fromkeys(("extra-build-dependencies", "extra-build-variables"), _COMPILE),
    **dict.fromkeys(("config-settings", "config-settings-package"), _VARIABLES),
}
# Under `pip`, these are for uv's pip commands alone, and have other shapes.
_ONLY_FOR_PIP = {
    **dict.fromkeys(("index-url", "extra-index-url"), "Name the index under `indexes`."),
    "no-binary": "Write `--no-binary NAME` under `pip`.",
}


def _is_answered(key: str, value: object, setting: Setting) -> bool:
    """Tell whether the matrix has what the remedy asks for."""
    if key == "exclude-newer":
        return setting.has_date
    if key == "resolution":
        return str(value).startswith(setting.resolution)
    if _INSTEAD.get(key) != _COMPILE:
        return False
    if not isinstance(value, list | dict):
        return bool(setting.folders)
    return {canonicalize_name(str(name)) for name in value} <= setting.compilable


def not_followed(settings: Table, setting: Setting) -> Iterator[tuple[Place, str]]:
    for table, known in ((settings, _INSTEAD), (settings.table("pip"), _INSTEAD | _ONLY_FOR_PIP)):
        for key in (key for key in known if table.content.get(key)):
            if not _is_answered(key, table.content[key], setting):
                yield table.place(key), f"cells do not follow uv's `{key}`. {known[key]}"
    groups = settings.table("dependency-groups")
    for name in groups.content:
        if "requires-python" in groups.table(name).content:
            remedy = "List the group only in the cells whose Python it suits."
            yield groups.place(name), f"cells do not follow a group's `requires-python`. {remedy}"
