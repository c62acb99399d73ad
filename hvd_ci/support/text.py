"""Decode text, word it, and keep other people's text from acting as anything but text."""

import codecs
import re
from collections.abc import Sequence

WINDOWS = "cp1252"
# UTF-16 with no byte-order mark, by which of its first two bytes is zero, as in YAML and XML.
_UNMARKED = {(False, True): "utf_16_le", (True, False): "utf_16_be"}

_ESCAPES = re.compile(r"(?:\x1b|#x1B)\[[0-9;?]*[A-Za-z]")
# What XML forbids, a terminal obeys, or UTF-8 cannot hold.
_CONTROLS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# In pytest's account of an assertion, a function's address says nothing, and differs on each rank.
_FUNCTION = re.compile(r"<function (\S+) at 0x[0-9a-f]+>")
_WHERE_FUNCTION = re.compile(r"\+ +(?:where|and) +<function \S+ at 0x[0-9a-f]+> = .*")
_MARKDOWN = re.compile(
    r"[\\`*\[\]<>|&~#$@!]|(?<![^\W_])_|_(?![^\W_])"  # anywhere
    r"|:(?=//)|(?<=www)\."  # what GitHub would make a link
    r"|^[-+=]|(?<=[0-9])[.)](?= |$)"  # what would start a list
)


def encoding_of(content: bytes, legacy: str = WINDOWS) -> str | None:
    """Return the Unicode encoding that fits every byte, or else `legacy` if that does."""
    # Imported only now, since `--help` needs this module and reads no file.
    from charset_normalizer import from_bytes

    unmarked = _UNMARKED.get((content[:1] == b"\0", content[1:2] == b"\0"))
    candidates = [unmarked] if unmarked else ["utf_8", "utf_16", "utf_32", legacy]
    # With no chunks to score, the first that fits wins. Scores misread short files: they take
    # UTF-8's "€5" for Windows-1252, and Windows-1252's "Zürich" for unmarked UTF-16.
    best = from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=candidates, preemptive_behaviour=False
    ).best()
    if best is None:
        return None
    return "utf_8_sig" if best.encoding == "utf_8" else best.encoding


def decode(content: bytes) -> str:
    """Return a file's text, without a byte-order mark. Raise UnicodeError if it is not text."""
    encoding = encoding_of(content)
    marked = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if encoding is None or (marked and encoding == WINDOWS):
        raise UnicodeError("it is not text, or is cut short")
    # A tool that knows of no mark may have put its own before one that was there.
    return content.decode(encoding).lstrip("\ufeff")


def printable(value: object) -> str:
    """Remove colour codes, and spell out other control characters."""
    text = _ESCAPES.sub("", str(value)).replace("\r\n", "\n")
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(value: object, limit: int = 300) -> str:
    """Return the value as one printable line of at most `limit` characters."""
    text = " ".join(printable(value).split())
    return text if len(text) <= limit else text[: limit - 3] + "..."


def gist(message: str, limit: int = 300) -> str:
    """Return a failure's message as one line. Old pytest puts the whole traceback there."""
    errors = re.findall(r"^E {2,}(.*)", message, re.MULTILINE)
    message = _WHERE_FUNCTION.sub("", "\n".join(errors) or message)
    message = message.partition("  Full diff:\n")[0]  # It cannot be read on one line.
    return one_line(_FUNCTION.sub(r"\1", message), limit)


def shorten(text: str, limit: int, length: int = 0) -> str:
    """Cut out the middle, since a traceback's start and end both matter.

    `length` is the original length of a text that has lost part of its middle already.
    """
    if len(text) <= limit:
        return text
    cut = (length or len(text)) - limit
    return f"{text[: limit // 2]}\n[{cut:,} characters cut]\n{text[-limit // 2 :]}"


def markdown(value: object) -> str:
    """Return inline Markdown that shows the value as it is, also in a table."""
    return _MARKDOWN.sub(lambda match: "\\" + match[0], one_line(value, 500))


def fenced(value: object) -> str:
    """Return a Markdown code block that the value cannot close."""
    text = printable(value).strip("\n")
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{text}\n{fence}"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def first_few(items: Sequence[str], limit: int, separator: str = ", ") -> str:
    """Return a list in the form "A, B and 3 more"."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return separator.join(items[:limit]) + more


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def natural(text: str) -> tuple[tuple[int, str], ...]:
    """Return a sort key that puts 2.9 before 2.10."""
    return tuple((len(part) if part.isdigit() else 0, part) for part in re.split(r"(\d+)", text))
