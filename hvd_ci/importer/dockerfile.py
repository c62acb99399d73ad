"""A Dockerfile's instructions, each with its line."""

import json
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from hvd_ci.importer.omissions import Place
from hvd_ci.matrix.document import MAX_BYTES
from hvd_ci.support.encoding import decode


@dataclass(frozen=True)
class Instruction:
    place: Place
    keyword: str
    # With a line break for each line that it continues on.
    text: str

    @property
    def script(self) -> str:
        """What a RUN gives to the shell, from either of its two forms."""
        text = re.sub(r"^(--\S+ +)*", "", self.text)
        try:
            return shlex.join(json.loads(text)) if text.startswith("[") else text
        except (ValueError, TypeError, RecursionError):
            return text


def read_instructions(path: Path) -> list[Instruction] | None:
    """None if the file cannot be read."""
    try:
        if not os.path.isfile(path) or path.stat().st_size > MAX_BYTES:  # noqa: PTH113
            return None
        lines = re.split(r"\r?\n", decode(path.read_bytes()).lstrip("\ufeff"))
    except (OSError, ValueError):
        return None
    found = []
    parts: list[str] = []
    for number, line in enumerate([*map(str.strip, lines), "\0"], 1):
        if not line or line.startswith("#"):
            parts += [""] if parts else []
            continue
        parts.append(line.strip("\0").removesuffix("\\"))
        if not line.endswith("\\"):
            if whole := re.fullmatch(r"(?s)(\w+) *(.*)", "\n".join(parts)):
                place = Place(path, number - len(parts) + 1)
                found.append(Instruction(place, whole[1].upper(), whole[2].rstrip()))
            parts = []
    return found


def argument_defaults(instructions: list[Instruction]) -> dict[str, tuple[str, Place]]:
    declared = ((each, *each.text.partition("=")) for each in instructions if each.keyword == "ARG")
    return {
        name.strip(): (value.strip("\"' "), each.place)
        for each, name, equals, value in declared
        if equals
    }
