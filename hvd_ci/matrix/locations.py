"""Find the line of a user's file that a message is about."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hvd_ci.support.text import decode


def line_with(files: Sequence[Path], *texts: str) -> str:
    """Return FILE:LINE of the first line that has all of `texts`, or else the most leading ones."""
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
