"""Warn where images/ would break a project's own `pip install .`.

Unless a project names its packages or has src/, setuptools takes each folder at its top for one.
"""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from hvd_ci.matrix.pip import projects
from hvd_ci.support import progress

_NAMES_PACKAGES = re.compile(rb"packages|py_modules|package_dir|ext_modules|\*\*")


def _remedy(root: Path) -> str | None:
    pyproject = projects.read_pyproject(root)
    backend = pyproject.get("build-system", {}).get("build-backend", "setuptools")
    settings = pyproject.get("tool", {}).get("setuptools", {})
    scripts = [path for path in (root / "setup.py", root / "setup.cfg") if path.is_file()]
    if (
        not ("project" in pyproject or (root / "setup.py").is_file())
        or not backend.startswith("setuptools")
        or (root / "src").is_dir()
        or settings.keys() & {"packages", "py-modules", "package-dir"}
        or any(_NAMES_PACKAGES.search(path.read_bytes()) for path in scripts)
    ):
        return None
    if "project" not in pyproject:
        return "Give setup() its `packages` or `py_modules`."
    name = re.sub(r"\W", "_", pyproject["project"].get("name", "")).lower()
    if (root / f"{name}.py").is_file():
        return f'Under [tool.setuptools] in pyproject.toml, add `py-modules = ["{name}"]`.'
    name = name if name and (root / name).is_dir() else "YOUR_PACKAGE"
    return f'Under [tool.setuptools] in pyproject.toml, add `packages.find.include = ["{name}*"]`.'


@cache
def warn_if_taken_for_a_package(root: Path) -> None:
    # A project's broken files are reported where they are needed.
    with suppress(OSError, ValueError, AttributeError, TypeError):
        if remedy := _remedy(root):
            progress.warn(
                "setuptools finds this project's packages by itself, and would take images/ for "
                f"one, which breaks `pip install .` outside hvd-ci. {remedy}"
            )
