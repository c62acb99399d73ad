"""Trim a text that is held in pieces.

A test may print hundreds of megabytes. Joined, one emoji makes all of that four times as large.
"""

from collections.abc import Iterable, Iterator, Sequence

from hvd_ci.support.text import shorten


def stripped(pieces: list[str], characters: str | None = None) -> list[str]:
    """Return the pieces as `str.strip` would leave their text."""
    filled = [at for at, piece in enumerate(pieces) if piece.strip(characters)]
    if not filled:
        return []
    kept = pieces[filled[0] : filled[-1] + 1]
    kept[0] = kept[0].lstrip(characters)
    kept[-1] = kept[-1].rstrip(characters)
    return kept


def first_line(pieces: Iterable[str]) -> Iterator[str]:
    """Yield the pieces of the first line."""
    for piece in pieces:
        line, ended, _ = piece.partition("\n")
        yield line
        if ended:
            return


def shortened(pieces: Sequence[str], limit: int) -> str:
    """Return the text as `shorten` would, joining only its start and its end."""
    length = sum(map(len, pieces))
    if length <= 2 * limit:
        return shorten("".join(pieces), limit)
    head = tail = ""
    for piece in pieces:
        head += piece[: limit - len(head)]
        tail = (tail + piece[-limit:])[-limit:]
    return shorten(head + tail, limit, length)
