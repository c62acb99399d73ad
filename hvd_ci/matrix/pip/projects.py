"""Read what a Python project's own files say about it, without a build."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from hvd_ci.matrix.document import MAX_BYTES
from hvd_ci.matrix.problems import quoted, suggest
from hvd_ci.support.text import decode

# What pip assumes of a project that names no build backend.
_LEGACY_BACKEND = ["setuptools>=40.8.0", "wheel"]


def is_project(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in ("pyproject.toml", "setup.py"))  # noqa: PTH113


def read_text(path: Path, name: str = "") -> str:
    """Return the text of a project's file, or raise ValueError with a remedy that uses `name`."""
    try:
        if not os.path.isfile(path):  # noqa: PTH113 (Path's raises on a long name)
            raise ValueError(f"there is no file {quoted(name)}. Its path starts at the matrix.")
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{quoted(name)} is over {MAX_BYTES // 2**20} MiB. Split it.")
        return decode(path.read_bytes())
    except OSError as error:
        raise ValueError(f"cannot read {quoted(name)}: {error.strerror}.") from None
    except UnicodeError:
        raise ValueError(f"{quoted(name)} is not text. Save it as UTF-8.") from None


def parse_pyproject(content: bytes, name: object) -> dict[str, Any]:
    try:
        document = tomli.loads(decode(content))
    except (tomli.TOMLDecodeError, UnicodeError) as error:
        raise ValueError(f"{name} is not valid TOML: {error}. Correct it.") from None
    for table in ("project", "build-system", "tool"):
        if not isinstance(document.get(table, {}), dict):
            raise ValueError(f"{name}: `{table}` must be a table. Write [{table}].")
    return document


def read_pyproject(folder: Path) -> dict[str, Any]:
    path = folder / "pyproject.toml"
    try:
        return parse_pyproject(path.read_bytes(), path)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}.") from None


def build_requirements(pyproject: dict[str, Any]) -> list[str]:
    listed = pyproject.get("build-system", {}).get("requires", _LEGACY_BACKEND)
    return _requirements(listed, "build-system.requires")


def static_metadata(pyproject: dict[str, Any]) -> dict[str, Any] | None:
    """Return the part of [project] that a resolution depends on, unless a build fills it in."""
    project = pyproject.get("project", {})
    dynamic = str(project.get("dynamic", ""))
    if "name" not in project or "dependencies" in dynamic:
        return None
    keys = ("name", "requires-python", "dependencies", "optional-dependencies")
    return {key: project[key] for key in keys if key in project}


def _requirements(listed: object, key: str) -> list[str]:
    if not isinstance(listed, list) or not all(isinstance(each, str) for each in listed):
        raise ValueError(f"in pyproject.toml, {key} must be a list of requirements. Correct it.")
    for text in listed:
        try:
            Requirement(text)
        except InvalidRequirement:
            where = f"in pyproject.toml, {quoted(text)} under {key}"
            raise ValueError(f"{where} is not a requirement. Correct it.") from None
    return [text.strip() for text in listed]


def declared_requirements(folder: Path, extras: Sequence[str]) -> list[str]:
    """Return the project's dependencies with these extras. Raise ValueError for a bad project."""
    if not is_project(folder):
        raise ValueError(
            f"{quoted(str(folder))} is no folder with a pyproject.toml or setup.py. "
            "Name the project's folder, relative to the matrix."
        )
    pyproject = read_pyproject(folder)
    build_requirements(pyproject)
    if not (static := static_metadata(pyproject)):
        return []
    if not isinstance(static["name"], str):
        raise ValueError("in pyproject.toml, the project's name must be a string. Correct it.")
    optional = static.get("optional-dependencies", {})
    if not isinstance(optional, dict):
        raise ValueError("in pyproject.toml, optional-dependencies must be a table. Correct it.")
    groups = {str(canonicalize_name(name)): listed for name, listed in optional.items()}
    waiting = _requirements(static.get("dependencies", []), "dependencies")
    waiting += [f"{static['name']}[{extra}]" for extra in extras]
    requirements = []
    taken: set[str] = set()
    for text in waiting:
        wanted = Requirement(text)
        if canonicalize_name(wanted.name) != canonicalize_name(static["name"]):
            requirements.append(text)
            continue
        for extra in sorted({*map(canonicalize_name, wanted.extras)} - taken):
            if extra not in groups:
                raise ValueError(f"the project has no extra {extra}. {suggest(extra, groups)}")
            taken.add(extra)
            waiting += _requirements(groups[extra], extra)
    return requirements
