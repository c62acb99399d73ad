"""Wording, and keeping other people's text from acting as anything but text."""

import re

_ESCAPES = re.compile(r"(?:\x1b|#x1B)\[[0-9;?]*[A-Za-z]")
# What XML forbids, a terminal obeys, or UTF-8 cannot hold.
_CONTROLS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_MARKDOWN = re.compile(
    r"[\\`*\[\]<>|&~#$@!]|(?<![^\W_])_|_(?![^\W_])"  # anywhere
    r"|:(?=//)|(?<=www)\."  # what GitHub would make a link
    r"|^[-+=]|(?<=[0-9])[.)](?= |$)"  # what would start a list
)


def printable(value: object) -> str:
    """Without colour codes, and with other control characters spelt out."""
    text = _ESCAPES.sub("", str(value)).replace("\r\n", "\n")
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(value: object, limit: int = 300) -> str:
    text = " ".join(printable(value).split())
    return text if len(text) <= limit else text[: limit - 3] + "..."


def gist(message: str, limit: int = 300) -> str:
    """One line of a failure's message. Old pytest puts the whole traceback there."""
    errors = re.findall(r"^E {2,}(.*)", message, re.MULTILINE)
    return one_line(" ".join(errors) or message, limit)


def shorten(text: str, limit: int, length: int = 0) -> str:
    """Cut out the middle: a traceback's start and end both matter. It once had `length`."""
    if len(text) <= limit:
        return text
    cut = (length or len(text)) - limit
    return f"{text[: limit // 2]}\n[{cut:,} characters cut]\n{text[-limit // 2 :]}"


def markdown(value: object) -> str:
    """Inline Markdown that shows the value as it is, also in a table."""
    return _MARKDOWN.sub(lambda found: "\\" + found[0], one_line(value, 500))


def fenced(value: object) -> str:
    """A Markdown code block that the value cannot close."""
    text = printable(value).strip("\n")
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def natural(text: str) -> tuple[tuple[int, str], ...]:
    """A sort key that puts 2.9 before 2.10."""
    return tuple((len(part) if part.isdigit() else 0, part) for part in re.split(r"(\d+)", text))
