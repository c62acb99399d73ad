"""One folder a package: its package.yaml, with its patches, checks and built-in tests.

docs/reference/packages.md has the format. The folders are data: nothing imports them by name, and
their Python files run inside a cell, on Python 3.7 or later.
"""

from pathlib import Path

from hvd_ci.support.files import PACKAGES


def descriptions() -> dict[str, Path]:
    return {path.parent.name: path for path in sorted(PACKAGES.glob("*/package.yaml"))}


def tests_of(name: str) -> Path:
    return PACKAGES / name / f"test_{name.replace('-', '_')}.py"


def with_tests() -> list[str]:
    return [name for name in descriptions() if tests_of(name).is_file()]


def patches() -> dict[str, Path]:
    """The built-in patches to Horovod's source, by name."""
    return dict(sorted((path.stem, path) for path in PACKAGES.glob("*/patches/*.patch")))
