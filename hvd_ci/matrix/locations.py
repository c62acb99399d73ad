"""Where in a user's file something stands, for a message about it."""

from collections.abc import Sequence
from pathlib import Path


def line_with(files: Sequence[Path], *texts: str) -> str:
    """FILE:LINE of the first line that has all of `texts`, or else as many of the first ones."""
    lines = [
        (f"{file}:{number}", line)
        for file in files
        for number, line in enumerate(file.read_text(errors="replace").splitlines(), 1)
    ]
    for count in range(len(texts), 0, -1):
        for place, line in lines:
            if all(text in line for text in texts[:count]):
                return place
    return f"{files[0]}:1"
