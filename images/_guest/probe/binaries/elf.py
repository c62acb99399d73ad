from __future__ import annotations
import ctypes
import functools
import mmap
import struct
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, NamedTuple
_SYMTAB, _DYNAMIC, _DYNSYM = 2, 6, 11
_NEEDED, _SONAME, _RPATH, _RUNPATH = 1, 14, 15, 29
_WEAK = 2
class Library(NamedTuple):
    needed: list[str]
    search_path: list[str]
    imports: list[str]
    exports: list[str]
    internals: list[str]
    soname: str | None = None
@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file:
        if file.read(6) != b"\x7fELF\x02\x01":
            raise ValueError("it is not a 64-bit ELF library")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                yield data
            except (struct.error, IndexError) as error:
                raise ValueError("it is cut short or damaged") from error
def read_library(path: Path, symbols: bool = True) -> Library:
    with _mapped(path) as data:
        return _parse(data, str(path.parent), symbols)
@contextmanager
def section(path: Path, name: str) -> Iterator[memoryview]:
    with _mapped(path) as data:
        table, entry_size, count, names = struct.unpack_from("<40xQ10xHHH", data)
        headers = [
            struct.unpack_from("<I20xQQ", data, table + n * entry_size) for n in range(count)
        ]
        wanted, start, end = name.encode() + b"\0", 0, 0
        for label, offset, size in headers:
            at = headers[names][1] + label
            if data[at : at + len(wanted)] == wanted:
                start, end = offset, offset + size
        with memoryview(data) as whole, whole[start:end] as part:
            yield part
def _parse(data: mmap.mmap, origin: str, symbols: bool) -> Library:
    table, entry_size, count = struct.unpack_from("<40xQ10xHH", data)
    sections = [
        struct.unpack_from("<4xI16xQQI20x", data, table + n * entry_size) for n in range(count)
    ]
    def entries(kind: int, layout: str) -> Iterator[tuple[int, tuple[int, ...]]]:
        for section_type, offset, size, link in sections:
            if section_type == kind:
                for entry in struct.iter_unpack(layout, data[offset : offset + size]):
                    yield sections[link][1], entry
    def text(start: int) -> str:
        if start >= len(data):
            raise IndexError(start)
        return data[start : data.find(b"\0", start)].decode(errors="replace")
    library = Library([], [], [], [], [])
    for strings, (tag, value) in entries(_DYNAMIC, "<qQ"):
        if tag == _NEEDED:
            library.needed.append(text(strings + value))
        elif tag == _SONAME:
            library = library._replace(soname=text(strings + value))
        elif tag in (_RPATH, _RUNPATH):
            folders = text(strings + value).replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
            library.search_path.extend(filter(None, folders.split(":")))
    if not symbols:
        return library
    for strings, (name, info, section) in entries(_DYNSYM, "<IBxH16x"):
        if name and section:
            library.exports.append(text(strings + name))
        elif name and info >> 4 != _WEAK:
            library.imports.append(text(strings + name))
    for strings, (name, section) in entries(_SYMTAB, "<I2xH16x"):
        if name and section:
            library.internals.append(text(strings + name))
    return library
@functools.lru_cache(maxsize=None)
def _demangler() -> Any:
    for runtime in ("libstdc++.so.6", f"{sys.base_prefix}/lib/libstdc++.so.6"):
        try:
            function = ctypes.CDLL(runtime)["__cxa_demangle"]
        except (OSError, AttributeError):
            continue
        function.restype = ctypes.c_void_p
        return function
    return None
def demangle(symbol: str) -> str:
    if not symbol.startswith("_Z") or not _demangler():
        return symbol
    address = _demangler()(symbol.encode(), None, None, None)
    if not address:
        return symbol
    name = ctypes.string_at(address).decode(errors="replace")
    ctypes.CDLL(None).free(ctypes.c_void_p(address))
    return name
