"""Take the paths of the build out of a wheel's files."""

import io
import os
import re
from collections.abc import Iterable

from elftools.elf.elffile import ELFFile


def _neutral(found: re.Match[bytes]) -> bytes:
    """Make a path as long as the one that it replaces, so that nothing in a binary moves."""
    return b"/built".ljust(len(found[0]), b"_")[: len(found[0])]


def masked(content: bytes, folders: Iterable[str]) -> bytes:
    """Replace these folders' paths. What then fails depended on the image, as verifying shows."""
    longest_first = sorted(folders, key=len, reverse=True)
    folder = b"(?:%s)(?![\\w.-])" % b"|".join(re.escape(os.fsencode(f)) for f in longest_first)
    if not re.search(folder, content):
        return content
    if content.startswith(b"\x7fELF"):
        result = bytearray(content)
        for section in ELFFile(io.BytesIO(content)).iter_sections():
            # CUDA's and compressed sections hold no plain strings, only what may look like one.
            if not (
                section.compressed
                or "nv_" in section.name
                or section.header.sh_type == "SHT_NOBITS"
            ):
                part = slice(section["sh_offset"], section["sh_offset"] + section["sh_size"])
                result[part] = re.sub(folder, _neutral, content[part])
        return bytes(result)
    if b"\0" in content:
        return content
    # A program, such as mpicc in mpi4py's configuration, is then found on PATH.
    return re.sub(folder, b"/built", re.sub(folder + rb"(?:/[\w.+-]+)*/bin/", b"", content))
