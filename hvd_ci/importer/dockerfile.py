"""Read a service's Dockerfile, with the file and line of each instruction."""

import json
import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from hvd_ci.importer.omissions import SourceLocation
from hvd_ci.matrix.document import MAX_BYTES
from hvd_ci.support import dockerfile
from hvd_ci.support.text import decode


@dataclass(frozen=True)
class PlacedInstruction(dockerfile.Instruction):
    """An instruction that knows its file."""

    place: SourceLocation = field(kw_only=True)

    @property
    def script(self) -> str:
        """What a RUN gives to the shell, from either of its two forms."""
        text = re.sub(r"^(--\S+ +)*", "", self.text)
        try:
            return shlex.join(json.loads(text)) if text.startswith("[") else text
        except (ValueError, TypeError, RecursionError):
            return text


def read_instructions(path: Path) -> list[PlacedInstruction] | None:
    """Parse the file, or return None if it cannot be read."""
    try:
        if not os.path.isfile(path) or path.stat().st_size > MAX_BYTES:  # noqa: PTH113
            return None
        text = decode(path.read_bytes())
    except (OSError, ValueError):
        return None
    instructions = []
    for each in dockerfile.parse(text):
        place = SourceLocation(path, each.line)
        instructions.append(PlacedInstruction(each.keyword, each.text, place=place))
        if each.heredocs:
            # It is not imported. As an unknown instruction, it is listed among the omissions.
            instructions.append(
                PlacedInstruction("here-document", f"of {each.keyword}", place=place)
            )
    return instructions


def argument_defaults(
    instructions: list[PlacedInstruction],
) -> dict[str, tuple[str, SourceLocation]]:
    """Return the default of each ARG, and where it is given."""
    return {
        name: (value, each.place)
        for each in instructions
        if each.keyword == "ARG"
        for name, value in each.assignments.items()
    }
