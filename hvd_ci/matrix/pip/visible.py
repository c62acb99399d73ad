"""List the requirements that a project's files show without a build, each with its line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from packaging.utils import canonicalize_name

from hvd_ci.matrix.pip import groups, projects
from hvd_ci.matrix.pip.groups import Declared
from hvd_ci.matrix.pip.setup_script import read_setup_arguments
from hvd_ci.matrix.pip.tables import Table, place_in


def name_in(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement, maxsplit=1)[0])


def build_requirements(pyproject: Table) -> list[str]:
    return projects.build_requirements(dict(pyproject.content))


def requirements_of(pyproject: Table, extras: Sequence[str]) -> tuple[Declared, set[str] | None]:
    """Return what the project requires with these extras.

    If a build may add more, also return the names that are known to be required elsewhere.
    """
    if projects.static_metadata(dict(pyproject.content)):
        texts = projects.declared_requirements(pyproject.path.parent, extras)
        return [(text, pyproject.table("project").place(text)) for text in texts], None
    wanted: Declared = []
    elsewhere = list(build_requirements(pyproject))
    for extra, listed in (*_of_pep_621(pyproject), *_of_poetry(pyproject), *_of_setup(pyproject)):
        if not extra or canonicalize_name(extra) in extras:
            wanted += listed
        else:
            elsewhere += [text for text, _ in listed]
    for name in groups.group_names(pyproject):
        # A group's mistakes count only where it is used.
        with suppress(ValueError):
            elsewhere += [text for text, _ in groups.read_group(pyproject, name)]
    return wanted, set(map(name_in, elsewhere))


def _of_pep_621(pyproject: Table) -> Iterator[tuple[str, Declared]]:
    yield "", pyproject.table("project").strings("dependencies")
    optional = pyproject.table("project", "optional-dependencies")
    yield from ((extra, optional.strings(extra)) for extra in optional.content)


def _of_poetry(pyproject: Table) -> Iterator[tuple[str, Declared]]:
    """Yield names and their extras alone, since Poetry spells versions in its own way."""
    table = pyproject.table("tool", "poetry", "dependencies")
    extras = pyproject.table("tool", "poetry", "extras")
    for key, given in table.content.items():
        for each in () if isinstance(given, str) else table.tables(key):
            own = ",".join(extra for extra, _ in each.strings("extras"))
            listed = [(f"{key}[{own}]", each.place())]
            if not each.get("optional", False):
                yield "", listed
                continue
            # No cell asks for this extra.
            yield "-", listed
            for extra in extras.content:
                if name_in(key) in (name_in(text) for text, _ in extras.strings(extra)):
                    yield extra, listed


def _of_setup(pyproject: Table) -> Iterator[tuple[str, Declared]]:
    script = pyproject.path.with_name("setup.py")
    arguments = read_setup_arguments(script.parent)
    optional = arguments.get("extras_require")
    lists = {**(optional if isinstance(optional, dict) else {})}
    lists[""] = arguments.get("install_requires")
    for extra, listed in lists.items():
        texts = (
            (text for text in listed if isinstance(text, str)) if isinstance(listed, list) else ()
        )
        yield str(extra), [(text.strip(), place_in(script, text)) for text in texts]
