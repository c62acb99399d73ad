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


def _discovers_packages(root: Path) -> bool:
    pyproject = projects.read_pyproject(root)
    backend = pyproject.get("build-system", {}).get("build-backend", "setuptools")
    settings = pyproject.get("tool", {}).get("setuptools", {})
    scripts = [path for path in (root / "setup.py", root / "setup.cfg") if path.is_file()]
    return (
        ("project" in pyproject or (root / "setup.py").is_file())
        and backend.startswith("setuptools")
        and not (root / "src").is_dir()
        and not settings.keys() & {"packages", "py-modules", "package-dir"}
        and not any(_NAMES_PACKAGES.search(path.read_bytes()) for path in scripts)
    )


@cache
def warn_if_taken_for_a_package(root: Path) -> None:
    # A project's broken files are reported where they are needed.
    with suppress(OSError, ValueError, AttributeError, TypeError):
        if _discovers_packages(root):
            progress.warn(
                "setuptools finds this project's packages by itself, and would take images/ for "
                "one, which breaks `pip install .` outside hvd-ci. Set `output-folder: .hvd-ci` "
                "in the matrix, and move images/ and results/ there."
            )
