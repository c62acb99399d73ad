"""A project's TOML file, whose values are read with their types checked and their lines known."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from hvd_ci.matrix.pip import projects

_Value = TypeVar("_Value", str, bool)


@dataclass(frozen=True)
class Place:
    path: Path
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Misdeclared(ValueError):
    """A mistake in a project's own file."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


@dataclass(frozen=True)
class Table:
    path: Path
    text: str
    content: Mapping[str, Any]
    # Where in the text it starts.
    start: int = 0

    @classmethod
    def read(cls, path: Path) -> "Table":
        """Read a file. One that is not there is an empty table."""
        text = projects.read_text(path, path.name) if os.path.isfile(path) else ""  # noqa: PTH113
        return cls(path, text, projects.parse_pyproject(text.encode(), path))

    def _offset(self, *words: str) -> int:
        """Find each word after the one before, as no TOML parser keeps positions."""
        at = self.start
        for word in map(re.escape, words):
            as_key = (
                rf"""(?m)(?:^[ \t]*\[*|[{{,][ \t]*|\.)["']?({word})["']?[ \t]*(?=[.\]]|=[^=])"""
            )
            for pattern in (as_key, rf"""["']({word})"""):
                found = re.compile(pattern).finditer(self.text, at)
                if spot := next((each for each in found if not self._in_comment(each)), None):
                    at = spot.end(1)
                    break
        return at

    def _in_comment(self, match: re.Match[str]) -> bool:
        return self.text[: match.start(1)].rpartition("\n")[2].lstrip().startswith("#")

    def place(self, *words: str) -> Place:
        return Place(self.path, self.text.count("\n", 0, self._offset(*words)) + 1)

    def _wrong(self, key: str, kind: str) -> Misdeclared:
        return Misdeclared(self.place(key), f"`{key[:100]}` must be {kind}. Correct it.")

    def table(self, *keys: str) -> "Table":
        if not keys:
            return self
        if not isinstance(inner := self.content.get(keys[0], {}), dict):
            raise self._wrong(keys[0], "a table")
        return Table(self.path, self.text, inner, self._offset(keys[0])).table(*keys[1:])

    def tables(self, key: str) -> list["Table"]:
        """Return a list of tables, which a single one may stand for."""
        given = self.content.get(key, [])
        listed, start = given if isinstance(given, list) else [given], self._offset(key)
        if not all(isinstance(each, dict) for each in listed):
            raise self._wrong(key, "a table, or a list of tables")
        return [Table(self.path, self.text, each, start) for each in listed]

    def strings(self, key: str) -> list[tuple[str, Place]]:
        listed = self.content.get(key, [])
        if not isinstance(listed, list) or not all(isinstance(each, str) for each in listed):
            raise self._wrong(key, "a list of strings")
        return [(each.strip(), self.place(key, each)) for each in listed]

    def get(self, key: str, default: _Value) -> _Value:
        if not isinstance(value := self.content.get(key, default), type(default)):
            raise self._wrong(key, "a string" if isinstance(default, str) else "true or false")
        return value


def place_in(path: Path, text: str) -> Place:
    """Return where a file of another kind, such as setup.py, has this string."""
    with suppress(ValueError):
        return Table(path, projects.read_text(path), {}).place(text)
    return Place(path, 1)
