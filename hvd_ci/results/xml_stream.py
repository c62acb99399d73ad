"""Parse XML of any size a chunk at a time, in any encoding that an editor or shell leaves it in."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Protocol, TypeVar
from xml.parsers import expat

from hvd_ci.support.encoding import encoding_of

CHUNK_BYTES = 2**20

_DECLARATION = re.compile(r"\A[\s\ufeff]*<\?xml\s[^>]*\?>")
_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_FORBIDDEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#([0-9]{1,7});|&#x([0-9a-fA-F]{1,6});"
)
_LONGEST_REFERENCE = len("&#x10FFFF;")


class Unreadable(Exception):
    """The file is cut short, or is not JUnit."""


class Target(Protocol):
    # The parser appends text to it, in pieces of a bounded size.
    text: list[str]

    def start(self, name: str, attributes: dict[str, str]) -> None: ...

    def end(self, name: str) -> None: ...


_Target = TypeVar("_Target", bound=Target)


def chunks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, CHUNK_BYTES), b"")


def parse(file: IO[bytes], new_target: Callable[[], _Target]) -> _Target:
    declared = _ENCODING.match(next(chunks(file), b""))
    encoding = encoding_of(partial(chunks, file), declared[1].decode() if declared else None)
    text = partial(_text, file, encoding)
    with suppress(expat.ExpatError):
        return _feed(text(), new_target())
    try:
        # Many producers copy a test's colour codes into the file, which XML forbids.
        return _feed(_spelt_out(text()), new_target())
    except expat.ExpatError as error:
        raise Unreadable(_why_not(text(), error)) from error


def _text(file: IO[bytes], encoding: str) -> Iterator[str]:
    pieces = codecs.iterdecode(chunks(file), encoding, "replace")
    yield _DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), next(pieces, ""))
    yield from pieces


def _spelt_out(pieces: Iterable[str]) -> Iterator[str]:
    held = ""
    for piece in pieces:
        text = held + piece
        # A reference may end in the next piece.
        start = text.rfind("&", -_LONGEST_REFERENCE)
        text, held = (text, "") if start < 0 else (text[:start], text[start:])
        yield _FORBIDDEN.sub(_spell_out, text)
    yield _FORBIDDEN.sub(_spell_out, held)


def _spell_out(found: re.Match[str]) -> str:
    code = int(found[1]) if found[1] else int(found[2], 16) if found[2] else ord(found[0])
    forbidden = (code < 32 and code not in (9, 10, 13)) or 0xD800 <= code <= 0xDFFF
    return f"#x{code:02X}" if forbidden or code in (0xFFFE, 0xFFFF) else found[0]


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


def _why_not(pieces: Iterable[str], error: expat.ExpatError) -> str:
    first = last = ""
    for piece in pieces:
        first, last = first or piece.lstrip()[:1], (last + piece)[-200:]
    if first != "<":
        return "is not JUnit: it is not XML" if first else "is empty"
    ended = re.search(r"</(\w+:)?testsuites?>\s*\Z", last)
    return f"{'is not well-formed XML' if ended else 'is cut short or is not JUnit'}: {error}"
