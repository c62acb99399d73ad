"""Hide the values of `pass-env` in a text. The runner uses this too."""

from __future__ import annotations

import base64
import html
import json
import os
import re
from typing import Iterable, Iterator, Mapping, Tuple
from urllib.parse import quote, quote_plus, unquote

# To hide a value such as `1` would make a log unreadable.
SHORTEST = 4
# pytest shortens a long value and shows its two ends, so any part of this length is hidden.
PART = 8
HIDDEN = b"***"

# Where something to hide starts, and where it ends.
Span = Tuple[int, int]


def as_bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace")


def joined(spans: Iterable[Span]) -> Iterator[Span]:
    """Sort spans, and merge those that touch."""
    first = last = -1
    for start, end in sorted(spans):
        if start > last:
            if last >= 0:
                yield first, last
            first = start
        last = max(last, end)
    if last >= 0:
        yield first, last


def without(data: bytes, spans: Iterable[Span]) -> bytes:
    """Replace each span with `***`."""
    shown, at = [], 0
    for start, end in joined(spans):
        shown.append(data[at:start])
        at = end
    return HIDDEN.join([*shown, data[at:]])


def passwords_in(address: str) -> list[str]:
    """Return an address's password, both as written and decoded.

    A user with no password is a token. A proxy's address needs no scheme.
    """
    user, _, password = address.split("://", 1)[-1].rpartition("@")[0].partition(":")
    secret = password or user
    return [secret, unquote(secret)] if secret else []


def secrets_of(variables: Mapping[str, str], passed: Iterable[str]) -> list[str]:
    """List the passed values, and the passwords in those and in the proxies' addresses."""
    values = [variables.get(name, "") for name in passed]
    addresses = [value for value in values if "://" in value]
    addresses += [value for name, value in variables.items() if name.lower().endswith("_proxy")]
    return [*values, *(password for each in addresses for password in passwords_in(each))]


def _spellings(value: str) -> Iterator[str]:
    """Yield the forms in which a log may show a value."""
    raw = os.fsencode(value)
    escaped = (repr(value), ascii(value), repr(raw)[1:], json.dumps(value))
    yield from value.splitlines()
    yield from (text[1:-1] for text in escaped)
    yield json.dumps(value)[1:-1].replace("/", "\\/")
    yield from (quote(raw, safe=""), quote(raw), quote_plus(raw))
    for line in value.splitlines():
        yield from (html.escape(line), html.escape(line, quote=False))
        yield line.replace("'", "'\\''")  # As `set -x` shows it.
    # As in an Authorization header, after a user's name of any length.
    for skipped in range(3):
        whole = raw[skipped:][: (len(raw) - skipped) // 3 * 3]
        if len(whole) >= 6:
            yield base64.b64encode(whole).decode()
            yield base64.urlsafe_b64encode(whole).decode()
    if len(value) >= PART:
        yield raw.hex()
        for line in value.splitlines():
            yield from (line.lower(), line.upper())
    # As in the name of a file. pytest makes `tmp_path` from an id, which has its own escapes.
    for text in (value, ascii(value)[1:-1]):
        for filler in "_-":
            # A row of fillers is also how pytest draws a heading.
            for piece in re.split(r"\W{5,}", text):
                yield re.sub(r"\W", filler, piece)


class Mask:
    """A function that hides the given values, and their parts, in a text."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        texts = {text for value in values if len(value) >= SHORTEST for text in _spellings(value)}
        self._texts = {text for text in texts if len(text.strip()) >= SHORTEST}
        self._parts = {
            as_bytes(text[at : at + PART])
            for text in self._texts
            for at in range(max(len(text) - PART, 0) + 1)
            if text[at : at + PART].strip()
        }

    def __bool__(self) -> bool:
        return bool(self._parts)

    def __call__(self, text: str) -> str:
        data = as_bytes(text)
        spans = list(self.spans(data))
        return without(data, spans).decode(errors="surrogateescape") if spans else text

    def spans(self, data: bytes) -> Iterator[Span]:
        """Yield the spans to hide. None of them crosses the end of a line."""
        for length in set(map(len, self._parts)):
            for at in range(len(data) - length + 1):
                if data[at : at + length] in self._parts:
                    yield at, at + length
