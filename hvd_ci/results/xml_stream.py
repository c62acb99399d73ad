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
_OR_WINDOWS = "hvd-ci-or-windows"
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
    text = partial(_text, file, _encoding(file))
    with suppress(expat.ExpatError):
        return _feed(text(), new_target())
    try:
        # Many producers copy a test's colour codes into the file, which XML forbids.
        return _feed(_spelt_out(text()), new_target())
    except expat.ExpatError as error:
        raise Unreadable(_explain(text(), error)) from error


def _encoding(file: IO[bytes]) -> str:
    """Return the encoding that a file's start shows, or else UTF-8."""
    head = next(_chunks(file), b"")
    if b"\0" in head[:8]:  # UTF-16 or UTF-32.
        return encoding_of(head[:8]) or "utf_8_sig"
    if (declared := _LEGACY_ENCODING.match(head)) and not _is_utf_8(file):
        with suppress(LookupError, UnicodeError):
            if declared[0].decode(name := declared[1].decode(), _OR_WINDOWS).isascii():
                return name
    return "utf_8_sig"


def _is_utf_8(file: IO[bytes]) -> bool:
    with suppress(UnicodeError):
        return all(codecs.iterdecode(_chunks(file), "utf_8"))
    return False


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    """Read the bytes that do not fit as Windows-1252, so that binary output spoils only itself."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode(WINDOWS, "replace"), error.end


codecs.register_error(_OR_WINDOWS, _as_windows)


def _text(file: IO[bytes], encoding: str) -> Iterator[str]:
    pieces = codecs.iterdecode(_chunks(file), encoding, _OR_WINDOWS)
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
