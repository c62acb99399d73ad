"""Bytes to text, in the encodings that editors and shells save files in."""

import codecs
import itertools
import json
from collections.abc import Callable, Iterator
from contextlib import suppress

_WINDOWS = "cp1252"

# Each call starts again at the first byte.
Chunks = Callable[[], Iterator[bytes]]


def decode(content: bytes) -> str:
    """A file that a person wrote. Raises UnicodeError if it is damaged or is not text."""
    return content.decode(_fitting(lambda: iter([content])) or _WINDOWS)


def encoding_of(chunks: Chunks, declared: str | None = None) -> str:
    """The best for a tool's file of any size, though it may not fit every byte."""
    if fitting := _fitting(chunks, declared):
        return fitting
    # Either UTF-8 with a test's binary output in it, or Windows' own encoding.
    pieces = codecs.iterdecode(chunks(), "utf-8-sig", "replace")
    windows = all(piece.replace("\ufffd", "").isascii() for piece in pieces)
    return _WINDOWS if windows else "utf-8-sig"


def as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A stream that can be read only once. Bytes that fit no encoding may be left in it."""
    head = next(chunks, b"")
    whole = itertools.chain([head], chunks)
    if wide := _wide(head):
        return (text.encode() for text in codecs.iterdecode(whole, wide, "replace"))
    return whole


def _fitting(chunks: Chunks, declared: str | None = None) -> str | None:
    if wide := _wide(next(chunks(), b"")):
        return wide
    # The bytes come before a declaration, which saving in another encoding leaves stale.
    others = [declared] if declared and not declared.lower().startswith("utf") else []
    for encoding in ("utf-8-sig", *others):
        with suppress(UnicodeError, LookupError):
            "".encode(encoding)  # Refuses a codec that is not for text, such as zlib.
            for _ in codecs.iterdecode(chunks(), encoding):
                pass
            return encoding
    return None


def _wide(content: bytes) -> str | None:
    head = content[:4096]
    if (marked := json.detect_encoding(head)) in ("utf-16", "utf-32"):
        return marked
    # With no mark, json judges by the first bytes alone, and charset-normalizer is misled by colour
    # codes. UTF-16 has zeros in most of every other byte, and hardly elsewhere.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > 0.35 * len(head) and min(even, odd) < 0.02 * len(head):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None
