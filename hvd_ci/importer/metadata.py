"""Read what a project declares in its pyproject.toml, setup.cfg and setup.py, without a build."""

import configparser
import io
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from hvd_ci.matrix.pip import projects
from hvd_ci.matrix.pip.setup_script import read_setup_arguments


@dataclass
class Metadata:
    # The file that makes the folder something to install. Empty if it is not.
    file: str = ""
    name: str = ""
    requires_python: str = ""
    classifiers: list[str] = field(default_factory=list)
    dependencies: list[str] = field(default_factory=list)
    # An extra whose packages are computed has none here.
    extras: dict[str, list[str]] = field(default_factory=dict)
    # Lists of requirements that are not part of the package, so that no extra can name them.
    groups: dict[str, list[str]] = field(default_factory=dict)
    test_paths: list[str] = field(default_factory=list)
    has_extensions: bool = False


def read_metadata(folder: Path) -> Metadata:
    """Return a project's metadata. Raise ValueError if its pyproject.toml cannot be read."""
    pyproject = projects.read_pyproject(folder)
    project = pyproject.get("project", {})
    poetry = _table(pyproject, "tool", "poetry")
    script, config = read_setup_arguments(folder), _setup_cfg(folder)
    options, about = _table(config, "options"), _table(config, "metadata")

    # Many a pyproject.toml holds nothing but the settings of tools.
    packaged = (project or poetry) and poetry.get("package-mode") is not False
    packaged = packaged and _table(pyproject, "tool", "uv").get("package") is not False
    files = {
        "pyproject.toml": packaged,
        "setup.py": (folder / "setup.py").is_file(),
        "setup.cfg": pyproject and "name" in about,
    }
    from_poetry = _poetry_requirements(_table(poetry, "dependencies"))
    pythons = [
        text.removeprefix("python") for text in from_poetry if re.match(r"python[<>=!~]", text)
    ]
    extras = {
        **_table(config, "options.extras_require"),
        **_table(script, "extras_require"),
        **dict.fromkeys(_table(poetry, "extras")),
        **_table(pyproject, "tool", "setuptools", "dynamic", "optional-dependencies"),
        **_table(project, "optional-dependencies"),
    }
    tables = {"dev": _table(poetry, "dev-dependencies")}
    tables.update({n: _table(poetry, "group", n, "dependencies") for n in _table(poetry, "group")})
    groups = {name: _poetry_requirements(table) for name, table in tables.items() if table}
    listed = _table(pyproject, "dependency-groups")
    groups.update({name: _group(listed, name) for name in listed})
    pytest = _table(pyproject, "tool", "pytest")
    return Metadata(
        file=next((name for name, counts in files.items() if counts), ""),
        name=canonicalize_name(_first(*(each.get("name") for each in (project, script, about)))),
        requires_python=_first(
            project.get("requires-python"),
            pythons,
            script.get("python_requires"),
            options.get("python_requires"),
        ),
        classifiers=_texts(*(each.get("classifiers") for each in (project, poetry, script, about))),
        dependencies=_texts(
            project.get("dependencies"),
            [text for text in from_poetry if not re.match(r"python($|[<>=!~])", text)],
            script.get("install_requires"),
            options.get("install_requires"),
        ),
        extras={canonicalize_name(str(name)): _texts(each) for name, each in extras.items()},
        groups=groups,
        has_extensions="ext_modules" in script,
        test_paths=_texts(
            _table(pytest, "ini_options").get("testpaths"),
            pytest.get("testpaths"),
            _table(config, "tool:pytest").get("testpaths"),
        ),
    )


def text_of(path: Path) -> str:
    """Return a file's text. One that is missing, huge or not text counts as empty."""
    with suppress(ValueError):
        return projects.read_text(path)
    return ""


def _table(node: Any, *keys: str) -> dict[str, Any]:
    """Return the table under these keys, or an empty one."""
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}


def _texts(*given: object) -> list[str]:
    """Return the items of lists, and the lines of texts."""
    lists = (each.splitlines() if isinstance(each, str) else each for each in given)
    items = (item for each in lists if isinstance(each, list) for item in each)
    return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def _first(*given: object) -> str:
    return next(iter(_texts(*given)), "")


def _setup_cfg(folder: Path) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#",))
    with suppress(configparser.Error):
        parser.read_file(io.StringIO(text_of(folder / "setup.cfg"), None))
        return {name: dict(section) for name, section in parser.items()}
    return {}


def _group(groups: dict[str, Any], name: str) -> list[str]:
    """Return the requirements of a dependency group, and of the groups that it includes."""
    names, requirements = [name], []
    for each in names:
        listed = groups.get(each)
        requirements += _texts(listed)
        for item in listed if isinstance(listed, list) else ():
            if (included := _first(_table(item).get("include-group"))) and included not in names:
                names.append(included)
    return requirements


def _poetry_requirements(table: dict[str, Any]) -> list[str]:
    requirements = []
    for name, given in table.items():
        version = given if isinstance(given, str) else _table(given).get("version")
        if isinstance(version, str) and not _table(given).get("optional"):
            clauses = re.findall(r"([<>=!~^]*)\s*(\d[\w.*+]*)", version.rpartition("|")[2])
            requirements.append(name + ",".join(_poetry_clause(*clause) for clause in clauses))
    return requirements


def _poetry_clause(operator: str, version: str) -> str:
    """Spell Poetry's clause as pip's: ^1.2 stops before 2, ^0.2 before 0.3, ~1.2.3 before 1.3."""
    if operator not in ("^", "~"):
        return f"{operator if operator.strip('=') else '=='}{version}"
    parts = [int(part) for part in re.findall(r"\d{1,9}", version)]
    first_not_zero = next((at for at, part in enumerate(parts) if part), len(parts) - 1)
    at = first_not_zero if operator == "^" else min(1, len(parts) - 1)
    return f">={version},<{'.'.join(map(str, [*parts[:at], parts[at] + 1]))}"
