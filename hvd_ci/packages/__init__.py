"""One folder a package: its package.yaml, with its patches, checks and built-in tests.

docs/reference/packages.md has the format. The folders are data: nothing imports them by name, and
their Python files run inside a cell, on Python 3.7 or later.
"""

from pathlib import Path

from hvd_ci.support.files import PACKAGE, PACKAGES

_SUMMING = ("checks.py", "world.py")


def descriptions() -> dict[str, Path]:
    return {path.parent.name: path for path in sorted(PACKAGES.glob("*/package.yaml"))}


def builders() -> list[str]:
    """List the names that `compile.builder` can take."""
    return sorted(path.parent.name for path in PACKAGE.glob("builders/*/builder.py"))


def tests_of(name: str) -> Path:
    return PACKAGES / name / f"test_{name.replace('-', '_')}.py"


def with_tests() -> list[str]:
    return [name for name in descriptions() if tests_of(name).is_file()]


def with_collectives() -> list[str]:
    """List the packages that sum over ranks in verification. Their tests run across hosts too."""
    summing = {path.parent.name for code in _SUMMING for path in PACKAGES.glob(f"*/{code}")}
    return [name for name in with_tests() if name in summing]


def elastic_test_of(name: str) -> Path:
    return tests_of(name).with_stem(f"{tests_of(name).stem}_elastic")


def patches() -> dict[str, Path]:
    """Return the built-in patches to Horovod's source, by name."""
    return dict(sorted((path.stem, path) for path in PACKAGES.glob("*/patches/*.patch")))
