"""Read what a project declares in its pyproject.toml, setup.cfg and setup.py, without a build."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hvd_ci.importer.project import poetry as poetry_format
from hvd_ci.importer.project.documents import first, read_ini, table, texts
from hvd_ci.importer.project.model import Account
from hvd_ci.matrix.pip import projects
from hvd_ci.matrix.pip.poetry import specifier
from hvd_ci.matrix.pip.setup_script import read_setup_arguments
from hvd_ci.spec.requirements import name_in


@dataclass
class Metadata:
    # The file that makes the folder something to install. Empty if it is not.
    file: str = ""
    name: str = ""
    # Whether pyproject.toml says all that it requires, so that locking needs no build.
    static: bool = False
    requires_python: str = ""
    classifiers: list[str] = field(default_factory=list)
    dependencies: list[str] = field(default_factory=list)
    # An extra whose packages are computed has none here.
    extras: dict[str, list[str]] = field(default_factory=dict)
    # The entries for `pip` that install each dependency group.
    groups: dict[str, list[str]] = field(default_factory=dict)
    build_requirements: list[str] = field(default_factory=list)
    test_paths: list[str] = field(default_factory=list)
    has_extensions: bool = False

    def requires(self, extras: Iterable[str]) -> list[str]:
        """List its requirements with these extras, and with the extras that those name."""
        names, found = list(extras), list(self.dependencies)
        for name in names:
            for text in self.extras.get(name, ()):
                if name_in(text) != self.name:
                    found.append(text)
                    continue
                with suppress(ValueError):
                    names += sorted({*map(canonicalize_name, Requirement(text).extras)} - {*names})
        return found


def read_metadata(folder: Path, account: Account) -> Metadata:
    """Return a project's metadata. A file that cannot be read is named, and counts as empty."""
    pyproject, config, build_requirements = {}, {}, []
    try:
        pyproject = projects.read_pyproject(folder)
        build_requirements = projects.build_requirements(pyproject)
    except ValueError as error:
        account.unused.append(str(error))
    try:
        config = read_ini(folder / "setup.cfg")
    except ValueError as error:
        account.unused.append(str(error))
    project, poetry = table(pyproject, "project"), table(pyproject, "tool", "poetry")
    script = read_setup_arguments(folder)
    options, about = table(config, "options"), table(config, "metadata")

    # Many a pyproject.toml holds nothing but the settings of tools.
    by_poetry = "poetry" in first(table(pyproject, "build-system").get("build-backend"))
    packaged = (project or by_poetry) and poetry.get("package-mode") is not False
    packaged = packaged and table(pyproject, "tool", "uv").get("package") is not False
    files = {
        "pyproject.toml": packaged,
        "setup.py": (folder / "setup.py").is_file(),
        "setup.cfg": pyproject and "name" in about,
    }
    from_poetry = poetry_format.requirements(table(poetry, "dependencies"), account)
    static = projects.static_metadata(pyproject)
    extras = {
        **table(config, "options.extras_require"),
        **table(script, "extras_require"),
        **dict.fromkeys(table(poetry, "extras")),
        **table(pyproject, "tool", "setuptools", "dynamic", "optional-dependencies"),
    }
    extras = {**({} if static else extras), **table(project, "optional-dependencies")}
    tables = {"dev": table(poetry, "dev-dependencies")}
    tables.update({n: table(poetry, "group", n, "dependencies") for n in table(poetry, "group")})
    groups = {n: poetry_format.requirements(each, account) for n, each in tables.items() if each}
    named = [*table(pyproject, "dependency-groups")]
    named += ["dev"] if "dev-dependencies" in table(pyproject, "tool", "uv") else []
    groups.update({name: [f"--group {name}"] for name in named})
    pytest = table(pyproject, "tool", "pytest")
    described = (project, poetry, script, about)
    return Metadata(
        file=next((name for name, counts in files.items() if counts), ""),
        name=canonicalize_name(first(*(each.get("name") for each in described))),
        static=bool(static),
        requires_python=first(
            project.get("requires-python"),
            specifier(first(table(poetry, "dependencies").get("python"))),
            script.get("python_requires"),
            options.get("python_requires"),
        ),
        classifiers=texts(*(each.get("classifiers") for each in described)),
        dependencies=texts(project.get("dependencies"))
        if static
        else texts(
            project.get("dependencies"),
            from_poetry,
            script.get("install_requires"),
            options.get("install_requires"),
        ),
        extras={canonicalize_name(str(name)): texts(each) for name, each in extras.items()},
        groups={canonicalize_name(name): each for name, each in groups.items()},
        build_requirements=[*build_requirements, *texts(script.get("setup_requires"))],
        has_extensions="ext_modules" in script,
        test_paths=re.split(
            r"\s+",
            " ".join(
                texts(
                    table(pytest, "ini_options").get("testpaths"),
                    pytest.get("testpaths"),
                    table(config, "tool:pytest").get("testpaths"),
                    *(_ini_test_paths(folder / name) for name in ("pytest.ini", "tox.ini")),
                )
            ),
        ),
    )


def _ini_test_paths(path: Path) -> str:
    with suppress(ValueError):
        return str(table(read_ini(path), "pytest").get("testpaths", ""))
    return ""
