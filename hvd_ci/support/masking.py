"""Hide secrets in output of any size, in linear time and bounded memory."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import re2  # type: ignore[import-untyped]

from hvd_ci.guest.harness.protocol.masking import (
    HIDDEN,
    PART,
    Mask,
    Span,
    as_bytes,
    joined,
    without,
)
from hvd_ci.support import redaction

# This much of an unfinished line waits for what follows. No URL or part is longer.
_WINDOW = 2**16
# A value that is printed whole is taken in steps of this length, and not a character at a time.
_STRIDE = 64


class LogMask(Mask):
    """A mask that also hides the tokens in URLs, and looks for all parts at once."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        super().__init__(values)
        strides = {
            as_bytes(stride)
            for text in self._texts
            for at in range(0, len(text), _STRIDE - PART + 1)
            # Parts that are all blank stay in view.
            if len(stride := text[at : at + _STRIDE]) > PART
            and all(stride[start : start + PART].strip() for start in range(len(stride) - PART + 1))
        }
        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1
        options.longest_match = True
        options.max_mem = 128 << 20
        self._pattern = re2.compile(
            b"|".join(map(re2.escape, sorted(self._parts | strides))), options
        )

    def spans(self, data: bytes) -> Iterator[Span]:
        yield from redaction.spans(data)
        at = 0
        while self and (match := self._pattern.search(data, at)):
            start, end = match.span()
            yield start, end
            # A part that goes further starts in the last few characters.
            last = match[0].decode(errors="surrogateescape")[1:][1 - PART :]
            at = end - len(as_bytes(last))


class MaskedStream:
    """Masks output block by block, with the same result wherever the blocks are cut."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        # The end of the unfinished line, and how much of that has been given out already.
        self._kept, self._given = b"", 0
        self._in_secret = False

    def feed(self, more: bytes) -> bytes:
        """Take the next block, and return the output that is now safe to show."""
        data = self._kept + more
        line = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        until = max(line, len(data) - _WINDOW, self._given)
        output = self._between(data, self._given, until)
        keep_from = max(line, until - _WINDOW)
        self._kept, self._given = data[keep_from:], until - keep_from
        return output

    def finish(self) -> bytes:
        """Return the output that was held back."""
        output = self._between(self._kept, self._given, len(self._kept))
        self._kept, self._given = b"", 0
        return output

    def _between(self, data: bytes, first: int, last: int) -> bytes:
        if first == last:
            return b""
        spans = [
            (max(start, first) - first, min(end, last) - first)
            for start, end in joined(self._mask.spans(data))
            if start < last and end > first
        ]
        output = without(data[first:last], spans)
        goes_on = self._in_secret and spans and spans[0][0] == 0
        self._in_secret = bool(spans) and spans[-1][1] == last - first
        return output[len(HIDDEN) :] if goes_on else output


@contextmanager
def masking_output(mask: Mask) -> Iterator[None]:
    """Mask what children write to this process's own output, unless a person is reading it."""
    with ExitStack() as held:
        for descriptor in (1, 2) if mask else ():
            if os.environ.get("CI") or not os.isatty(descriptor):
                held.enter_context(_relayed(descriptor, MaskedStream(mask)))
        yield


@contextmanager
def _relayed(descriptor: int, stream: MaskedStream) -> Iterator[None]:
    def relay(reading: int, writing: int) -> None:
        with suppress(OSError), open(reading, "rb", 0) as source, open(writing, "wb") as target:
            while more := source.read(_WINDOW):
                target.write(stream.feed(more))
                target.flush()
            target.write(stream.finish())

    original, (reading, writing) = os.dup(descriptor), os.pipe()
    thread = threading.Thread(target=relay, args=(reading, os.dup(original)))
    thread.start()
    os.dup2(writing, descriptor)
    os.close(writing)
    try:
        yield
    finally:
        os.dup2(original, descriptor)
        os.close(original)
        thread.join()
