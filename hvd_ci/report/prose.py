"""hvd-ci's own sentences on a page, with what they put in backticks shown as code."""

import html
import re
from collections.abc import Callable

from hvd_ci.support.text import markdown, one_line

# A compiler's `name' has no closing backtick, and so opens no span that ends inside a word.
_CODE = re.compile(r"(?<![\w`])`([^`\s](?:[^`\n]*[^`\s])?)`(?![\w`])")
_LONGEST = 4000


def as_html(text: str) -> str:
    return _with_code(text, html.escape)


def as_markdown(text: str) -> str:
    return _with_code(one_line(text, _LONGEST), _word_by_word)


def _word_by_word(text: str) -> str:
    """markdown() would cut a long text short, and drop the spaces at its ends."""
    return " ".join(map(markdown, text.split(" ")))


def _with_code(text: str, as_text: Callable[[str], str]) -> str:
    parts = map(as_text, _CODE.split(text))
    return "".join(f"<code>{part}</code>" if at % 2 else part for at, part in enumerate(parts))
