"""Mistakes in one file, gathered so that a user sees them all at once."""

import difflib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from hvd_ci.support.errors import BadInput
from hvd_ci.support.redaction import redact
from hvd_ci.support.text import decode

MOST_SHOWN = 100


class Problems:
    """The mistakes found in one file so far, each with its line."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.mistakes: list[tuple[int, str]] = []
        # The mistakes in the files that this one names.
        self._elsewhere: dict[str, None] = {}

    def at(self, line: int, message: str) -> str:
        return f"{self.path}:{line}: {message}"

    def add(self, line: int, message: str) -> None:
        self.mistakes.append((line, message))
        if len(self.mistakes) > 10 * MOST_SHOWN:
            raise self._error()

    def add_elsewhere(self, path: Path, line: int, message: str) -> None:
        self._elsewhere[f"{path}:{line}: {message}"] = None
        if len(self._elsewhere) > 10 * MOST_SHOWN:
            raise self._error()

    def stop(self, line: int, message: str) -> NoReturn:
        """Give up at a mistake after which nothing more can be read."""
        self.mistakes.append((line, message))
        raise self._error()

    def raise_if_any(self) -> None:
        if self.mistakes or self._elsewhere:
            raise self._error()

    def _error(self) -> BadInput:
        lines = [self.at(line, message) for line, message in sorted(set(self.mistakes))]
        lines += self._elsewhere
        if len(lines) == 1:
            return BadInput(lines[0])
        shown = lines[:MOST_SHOWN]
        if len(lines) > MOST_SHOWN:
            shown.append("and more")
        return BadInput("\n".join([f"{len(lines)} mistakes in {self.path}", *shown]))


def quoted(text: str) -> str:
    """Return a user's text in quotes, short and safe to print."""
    # Redact first: the cut could take away the @ that marks a password.
    text = redact(text[:10_000])
    return repr(text[:130] + "..." if len(text) > 130 else str(text))


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the closest known word, or lists them."""
    choices = list(known)
    if close := difflib.get_close_matches(word[:200], choices, n=1):
        return f"Did you mean {quoted(close[0])}?"
    if not choices:
        return "There are none."
    return f"Choose from: {', '.join(choices[:30])}{', ...' if len(choices) > 30 else ''}."


def line_with(files: Sequence[Path], *texts: str) -> str:
    """Return FILE:LINE of the first line with all of `texts`. If none has, drop the last text."""
    lines = []
    for file in files:
        with suppress(UnicodeError):
            numbered = enumerate(decode(file.read_bytes()).splitlines(), 1)
            lines += [(f"{file}:{number}", line) for number, line in numbered]
    for count in range(len(texts), 0, -1):
        for location, line in lines:
            if all(text in line for text in texts[:count]):
                return location
    return f"{files[0]}:1"
