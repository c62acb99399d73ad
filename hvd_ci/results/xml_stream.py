"""Parse XML of any size a chunk at a time, in any encoding that an editor or shell leaves it in."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Protocol, TypeVar
from xml.parsers import expat

from hvd_ci.support.text import WINDOWS, encoding_of

CHUNK_BYTES = 2**20

_DECLARATION = re.compile(r"\A[\s\ufeff]*<\?xml\s[^>]*\?>")
# Saving a file in another Unicode encoding leaves its declaration stale, so those are ignored.
_LEGACY_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!(?i:utf))([\w.-]+)""")
# Names and messages come before any other text, because a test's output may hold binary data.
_NOT_ASCII = (
    re.compile(rb"""name=["'][^<>"\x80-\xff]{0,500}([\x80-\xff]+[\0-\x7f])"""),
    re.compile(rb"""message=["'][^<>"\x80-\xff]{0,500}([\x80-\xff]+[\0-\x7f])"""),
    re.compile(rb"[\0-\x7f]([\x80-\xff]+[\0-\x7f])"),
)
_FORBIDDEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#([0-9]{1,7});|&#x([0-9a-fA-F]{1,6});"
)
_LONGEST_REFERENCE = len("&#x10FFFF;")


class Unreadable(Exception):
    """The file is cut short, or is not JUnit."""


class Target(Protocol):
    """The receiver of a parser's events."""

    # The parser appends text to it, in pieces of a bounded size.
    text: list[str]

    def start(self, name: str, attributes: dict[str, str]) -> None: ...

    def end(self, name: str) -> None: ...


_Target = TypeVar("_Target", bound=Target)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, CHUNK_BYTES), b"")


def parse(file: IO[bytes], new_target: Callable[[], _Target]) -> _Target:
    """Feed a file to a new target, and return that. What XML forbids is spelt out."""
    declared = _LEGACY_ENCODING.match(next(_chunks(file), b""))
    encoding = encoding_of(_sample(file), declared[1].decode() if declared else WINDOWS) or WINDOWS
    text = partial(_text, file, encoding)
    with suppress(expat.ExpatError):
        return _feed(text(), new_target())
    try:
        # Many producers copy a test's colour codes into the file, which XML forbids.
        return _feed(_spelt_out(text()), new_target())
    except expat.ExpatError as error:
        raise Unreadable(_explain(text(), error)) from error


def _sample(file: IO[bytes]) -> bytes:
    """Return a few whole characters that stand for a file too large to decode at once."""
    head = next(_chunks(file), b"")[:4]
    if head.startswith(codecs.BOM_UTF8):
        return codecs.BOM_UTF8 + b"<"
    if b"\0" in head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head
    for pattern in _NOT_ASCII:
        text = b""
        for chunk in _chunks(file):
            text = text[-1000:] + chunk
            if not text.isascii() and (match := pattern.search(text)):
                return match[1]
    return head


def _text(file: IO[bytes], encoding: str) -> Iterator[str]:
    pieces = codecs.iterdecode(_chunks(file), encoding, "replace")
    # The declaration goes, but its lines stay, so that an error's line number is right.
    yield _DECLARATION.sub(lambda match: "\n" * match[0].count("\n"), next(pieces, ""))
    yield from pieces


def _spelt_out(pieces: Iterable[str]) -> Iterator[str]:
    """Replace each character that XML forbids, or a reference to one, as in #x1B."""
    held = ""
    for piece in pieces:
        text = held + piece
        # A reference may end in the next piece.
        start = text.rfind("&", -_LONGEST_REFERENCE)
        text, held = (text, "") if start < 0 else (text[:start], text[start:])
        yield _FORBIDDEN.sub(_spell_out, text)
    yield _FORBIDDEN.sub(_spell_out, held)


def _spell_out(match: re.Match[str]) -> str:
    decimal, hexadecimal = match.groups()
    if decimal:
        code = int(decimal)
    elif hexadecimal:
        code = int(hexadecimal, 16)
    else:
        code = ord(match[0])
    forbidden = (code < 32 and code not in (9, 10, 13)) or 0xD800 <= code <= 0xDFFF
    return f"#x{code:02X}" if forbidden or code in (0xFFFE, 0xFFFF) else match[0]


def _feed(pieces: Iterable[str], target: _Target) -> _Target:
    # Not lxml, which hands over a CDATA section only as a whole.
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    parser.StartElementHandler = target.start
    parser.EndElementHandler = target.end
    parser.CharacterDataHandler = target.text.append
    parser.SkippedEntityHandler = lambda name, _: target.text.append(f"&{name};")
    parser.EntityDeclHandler = _refuse_entity
    for piece in pieces:
        parser.Parse(piece.encode(errors="replace"))
    parser.Parse(b"", True)
    return target


def _refuse_entity(*_: object) -> None:
    raise Unreadable("declares XML entities, which JUnit has no use for")


def _explain(pieces: Iterable[str], error: expat.ExpatError) -> str:
    """Say why a text did not parse, judging by how it starts and ends."""
    first = last = ""
    for piece in pieces:
        first, last = first or piece.lstrip()[:1], (last + piece)[-200:]
    if first != "<":
        return "is not JUnit: it is not XML" if first else "is empty"
    if re.search(r"</(\w+:)?testsuites?>\s*\Z", last):
        return f"is not well-formed XML: {error}"
    return f"is cut short or is not JUnit: {error}"
