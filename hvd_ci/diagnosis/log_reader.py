"""Read any log as blocks of colourless UTF-8, in bounded memory."""

import codecs
import gzip
import itertools
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hvd_ci.support.errors import BadInput

BLOCK_SIZE = 1 << 20
# Blocks overlap by this much, so that a message of several lines is whole in one of them.
OVERLAP = 16 << 10
# Of a giant line, this much is kept on either side of a match.
REACH = 1000

_COLOUR = re.compile(rb"\x1b(?:\[[0-9;?]{0,40}[ -/]?[@-~]|[\]_][^\x07\x1b\n]{0,500}\x07?|\([AB])")
_PREFIX = re.compile(
    r"""(?: \s+
      | \[\d+(?:,\d+)?\]<std(?:out|err)>:                         # horovodrun, mpirun
      | \[(?:rank\ ?)?\d+\]:?                                     # MPICH, torch
      | \#\d+\ (?:\d+\.\d+\ )? | \d+\.\d{1,3}\ (?!\w?B)           # BuildKit
      | \[?\d{4}-\d\d-\d\d[T\ ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?:?
      | \[\d\d:\d\d:\d\d(?:\.\d+)?\]
      | \w{3}\ \w{3}\ [\ \d]\d\ \d\d:\d\d:\d\d\ \d{4}             # --timestamp-output
      | [\w.-]+[-_]\d+\ +\|\                                      # Compose
      | \#\#\[error\] | E\ {3}                                    # GitHub, pytest
    ){0,12}""",
    re.VERBOSE,
)
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\ufeff\ufffd]+")


@dataclass(frozen=True)
class Block:
    """A stretch of a log, which overlaps its neighbours."""

    data: bytes
    first_line_number: int
    # Matches that start outside this range are another block's, which has their surroundings.
    start: int
    end: int

    def line_number(self, position: int) -> int:
        return self.first_line_number + self.data.count(b"\n", 0, position)

    def line_span(self, position: int) -> tuple[int, int]:
        """Return where the line at a position starts and ends. A progress bar's CR ends one too."""
        low, high = max(position - REACH, 0), min(position + REACH, len(self.data))
        starts = (self.data.rfind(mark, low, position) + 1 for mark in (b"\n", b"\r"))
        ends = (self.data.find(mark, position, high) for mark in (b"\n", b"\r"))
        return max(low, *starts), min((end for end in ends if end >= 0), default=high)

    def line(self, position: int) -> str:
        start, end = self.line_span(position)
        return without_prefixes(self.data[start:end].decode(errors="replace"))

    def lines_after(self, position: int) -> Iterator[str]:
        for line in self.data[position:].split(b"\n")[1:]:
            yield without_prefixes(line.decode(errors="replace"))

    def around(self, position: int) -> tuple[bytes, bytes]:
        """Return what comes before the line at a position, and what comes after it."""
        start, end = self.line_span(position)
        return self.data[max(start - OVERLAP, 0) : start], self.data[end : end + OVERLAP // 4]


def without_prefixes(line: str) -> str:
    """Remove the ranks, time stamps and step numbers that tools put before a line."""
    return _PREFIX.sub("", _UNPRINTABLE.sub(" ", line), count=1).strip()


def read_blocks(log: Path | IO[bytes]) -> Iterator[Block]:
    """Yield the blocks of a file, which may be gzipped, or of a stream."""
    try:
        if isinstance(log, Path):
            with gzip.open(log) if log.suffix == ".gz" else log.open("rb") as stream:
                yield from _blocks(stream)
        else:
            yield from _blocks(log)
    except (OSError, EOFError, zlib.error) as error:
        name = log if isinstance(log, Path) else "standard input"
        raise BadInput(
            f"{name}: cannot read the log: {getattr(error, 'strerror', None) or error}",
            "Give the path of one log file, or - for standard input.",
        ) from error


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Convert UTF-16 and UTF-32. Other logs may mix encodings, and are searched as they are."""
    head = next(chunks, b"")
    chunks = itertools.chain([head], chunks)
    # json reads a byte-order mark. With none, UTF-16 has zeros in most of every other byte.
    encoding, sample = json.detect_encoding(head), head[:4096]
    if encoding not in ("utf-16", "utf-32"):
        even, odd = sample[0::2].count(0), sample[1::2].count(0)
        if max(even, odd) <= 0.35 * len(sample) or min(even, odd) >= 0.02 * len(sample):
            return chunks
        encoding = "utf-16-be" if even > odd else "utf-16-le"
    return (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))


def _blocks(stream: IO[bytes] | gzip.GzipFile) -> Iterator[Block]:
    data, line_number, start = b"", 1, 0
    for chunk in _as_utf8(iter(lambda: stream.read(BLOCK_SIZE), b"")):
        if len(data) > 4 * OVERLAP:
            yield Block(data, line_number, start, len(data) - OVERLAP)
            line_number += data.count(b"\n", 0, -2 * OVERLAP)
            data, start = data[-2 * OVERLAP :], OVERLAP
        # Join first, since a colour code or a CRLF may lie across two chunks.
        data = _COLOUR.sub(b"", data + chunk.replace(b"\0", b"")).replace(b"\r\n", b"\n")
    yield Block(data, line_number, start, len(data))
