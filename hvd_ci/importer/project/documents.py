"""Open a project's YAML and INI files. One that cannot be read raises ValueError with why."""

import configparser
from contextlib import suppress
from pathlib import Path
from typing import Any

from hvd_ci.matrix.document import read_document
from hvd_ci.matrix.pip import projects
from hvd_ci.matrix.problems import Problems
from hvd_ci.support.errors import BadInput


def read_yaml(path: Path) -> dict[str, Any]:
    """Return a YAML mapping, in which every scalar is text, so that 3.10 stays 3.10."""
    problems = Problems(path)
    try:
        document = read_document(problems, Problems(path))
        problems.raise_if_any()
    except BadInput as error:
        raise ValueError(mistakes_in(error)[0]) from None
    return table(document)


def read_ini(path: Path) -> dict[str, dict[str, str]]:
    if not path.is_file():
        return {}
    parser = configparser.ConfigParser(
        interpolation=None, inline_comment_prefixes=("#",), strict=False
    )
    try:
        parser.read_string("\n".join(projects.read_text(path, path.name).splitlines()), path.name)
    except configparser.Error as error:
        raise ValueError(
            f"{path.name} is not an INI file: {' '.join(str(error).split())}"
        ) from None
    return {name: dict(section) for name, section in parser.items()}


def text_of(path: Path) -> str:
    """Return a file's text. One that is missing, huge or not text counts as empty."""
    with suppress(ValueError):
        return projects.read_text(path)
    return ""


def mistakes_in(error: BadInput) -> list[str]:
    lines = str(error).splitlines()
    return lines[1:] or lines  # Several have a heading.


def table(node: Any, *keys: str) -> dict[str, Any]:
    """Return the table under these keys, or an empty one."""
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}


def items(node: Any) -> list[Any]:
    return node if isinstance(node, list) else []


def texts(*given: object) -> list[str]:
    """Return the items of lists, and the lines of texts."""
    lists = (each.splitlines() if isinstance(each, str) else each for each in given)
    found = (item for each in lists for item in items(each))
    return [item.strip() for item in found if isinstance(item, str) and item.strip()]


def first(*given: object) -> str:
    return next(iter(texts(*given)), "")
