"""The cause of a failed launch, for which the probe has only a guess."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hvd_ci.diagnosis.knowledge import read_knowledge


class Sign(NamedTuple):
    cause: str
    # Of the line that shows it, from 0.
    position: int


def sign_in(lines: Sequence[str]) -> Sign | None:
    known = read_knowledge("launches")
    for cause, pattern in known["signs"].items():
        for position, line in enumerate(lines):
            if re.search(pattern, line) and not re.search(known["ignore"], line):
                return Sign(cause, position)
    return None


def is_vague(cause: str) -> bool:
    return cause in read_knowledge("launches")["vague"]
