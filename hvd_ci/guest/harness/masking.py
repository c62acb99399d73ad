"""Hide the values of `pass-env` in a text. The runner uses this too."""

from __future__ import annotations

import base64
import json
import os
import re
from typing import Iterable, Iterator
from urllib.parse import quote

# To hide a value such as `1` would make a log unreadable.
SHORTEST = 4
# pytest shortens a long value and shows its two ends, so any part of this length is hidden.
_PART = 8


def _spellings(value: str) -> Iterator[str]:
    raw = os.fsencode(value)
    yield from value.splitlines()
    yield from (repr(value)[1:-1], repr(raw)[2:-1], json.dumps(value)[1:-1], quote(raw, safe=""))
    # As in an Authorization header, after a user's name of any length.
    for skipped in range(3):
        whole = raw[skipped:][: (len(raw) - skipped) // 3 * 3]
        if len(whole) >= 6:
            yield base64.b64encode(whole).decode()


class Mask:
    def __init__(self, values: Iterable[str] = ()) -> None:
        texts = {text for value in values if len(value) >= SHORTEST for text in _spellings(value)}
        self._parts = {
            text[at : at + _PART]
            for text in texts
            if len(text.strip()) >= SHORTEST
            for at in range(max(len(text) - _PART, 0) + 1)
            if text[at : at + _PART].strip()
        }

    def __bool__(self) -> bool:
        return bool(self._parts)

    def __call__(self, text: str) -> str:
        found = [part for part in self._parts if part in text]
        if not found:
            return text
        hidden = bytearray(len(text))
        for part in found:
            at = text.find(part)
            while at >= 0:
                hidden[at : at + len(part)] = b"\1" * len(part)
                at = text.find(part, at + 1)
        shown = (text[run.start() : run.end()] for run in re.finditer(b"\0+", hidden))
        return "***".join([*[""] * hidden[0], *shown, *[""] * hidden[-1]])
