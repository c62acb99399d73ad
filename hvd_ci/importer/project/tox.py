"""Read the environments in which tox runs a project's tests."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from hvd_ci.importer.project.commands import add_requirement, read_script
from hvd_ci.importer.project.documents import items, read_ini, table, text_of, texts
from hvd_ci.importer.project.model import Account, Setup, Variant
from hvd_ci.matrix.pip import projects

_MOST_ENVIRONMENTS = 256
_PYTHON = re.compile(r"(?:py|cpython)?3\.?(\d{1,2})")
_CONDITION = re.compile(r"((?:[\w{}.!-]|, *)+):\s+(.*)")


def read_tox(folder: Path, account: Account) -> Setup | None:
    try:
        found = next((each for each in _settings(folder) if each[1] or each[2]), None)
    except ValueError as error:
        account.unused.append(str(error))
        return None
    if not found:
        return None
    origin, core, base = found
    setup = Setup(f"tox's settings in {origin}")
    listed = ",".join(texts(core.get("envlist"), core.get("env_list")))
    names = list(islice(_expand(listed), _MOST_ENVIRONMENTS))
    tested = [name for name in names if any(map(_PYTHON.fullmatch, name.split("-")))] or ["py"]
    each_setup = [_environment(name, base) for name in tested]
    common = [text for text in each_setup[0].pip if all(text in each.pip for each in each_setup)]
    for name, each in zip(tested, each_setup, strict=True):
        minor = next(filter(None, map(_PYTHON.fullmatch, name.split("-"))), None)
        own = tuple(text for text in each.pip if text not in common)
        setup.variants.append(Variant(f"3.{minor[1]}" if minor else "", pins=own))
    setup = replace(each_setup[0], origin=setup.origin, variants=setup.variants, pip=common)
    setup.unused = [text for each in each_setup for text in each.unused]
    if others := [name for name in names if name not in tested]:
        account.unused.append(f"tox's environments {', '.join(others)}, which name no CPython 3")
    account.read.append(setup.origin)
    return setup


def _settings(folder: Path) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """Yield each file that tox looks in, with its core settings and those of every environment."""
    for name, core in (("tox.ini", "tox"), ("setup.cfg", "tox:tox")):
        sections = read_ini(folder / name)
        yield name, table(sections, core), table(sections, "testenv")
    for name, keys in (("pyproject.toml", ("tool", "tox")), ("tox.toml", ())):
        settings = table(projects.parse_pyproject(text_of(folder / name).encode(), name), *keys)
        if "legacy_tox_ini" in settings:
            raise ValueError(f"{name}: init does not read legacy_tox_ini")
        yield name, settings, table(settings, "env_run_base")


def _expand(text: str) -> Iterator[str]:
    """Expand a list such as `py{39,310}-torch2, lint`."""
    for name in re.findall(r"(?:\{[^{}]*\}|[^\s,{}])+", text):
        if not (group := re.search(r"\{([^{}]*)\}", name)):
            yield name
            continue
        choices = [each.strip() for each in group[1].split(",")]
        if span := re.fullmatch(r"(\d{1,3})-(\d{1,3})", group[1]):
            choices = [str(number) for number in range(int(span[1]), int(span[2]) + 1)]
        for choice in choices:
            yield from _expand(name[: group.start()] + choice + name[group.end() :])


def _lines(name: str, setting: object) -> Iterator[str]:
    """Yield the lines of a setting that hold for an environment."""
    factors = set(name.split("-"))
    # In TOML, a command is a list of words.
    commands = [" ".join(texts(each)) for each in items(setting) if isinstance(each, list)]
    for line in texts(setting, commands):
        line = re.sub(r"\{(toxinidir|tox_root)\}/|\{posargs:?([^{}]*)\}", r"\2", line)
        if not (conditional := _CONDITION.fullmatch(line)):
            yield line
        elif any(
            all((part.lstrip("!") in factors) != part.startswith("!") for part in each.split("-"))
            for each in islice(_expand(conditional[1]), _MOST_ENVIRONMENTS)
        ):
            yield conditional[2]


def _environment(name: str, base: dict[str, Any]) -> Setup:
    setup = Setup(name)
    for line in _lines(name, base.get("deps")):
        add_requirement(re.sub(r"^-r\s*", "-r ", line), setup)
    for key, spelling in (("extras", ".[{}]"), ("dependency_groups", "--group {}")):
        for word in re.findall(r"[\w.-]+", " ".join(_lines(name, base.get(key)))):
            add_requirement(spelling.format(word), setup)
    read_script("\n".join(_lines(name, base.get("commands"))), setup)
    return setup
