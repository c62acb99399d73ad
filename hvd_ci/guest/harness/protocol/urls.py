"""Find the passwords and tokens that any URL shows by its form. The runner uses this too."""

from __future__ import annotations

import re
from typing import Iterator

from .masking import Span

_URL = re.compile(rb"""://(?:(?P<user>[^/\s"]+)@)?(?P<rest>[^\s"'<>`\\]*)""")
# With no scheme before it, since servers and requests quote only the path and the query.
_PARAMETER = re.compile(
    rb"""[?&#](?:amp;)?(?P<name>[\w.%-]{1,64})=(?P<value>[^\s"'<>`\\?&#()\[\],]+)"""
)
# A query or fragment that is only a word, and conda's /t/TOKEN/.
_NAMELESS = re.compile(rb"[?&#](\w+)(?![\w=-])|/t/([\w-]+)/")
SECRET_NAME = re.compile(rb"token|key|sig|secret|pass|pwd|auth|credential", re.IGNORECASE)
PUBLIC_NAMES = (b"sha256", b"md5", b"egg", b"subdirectory")
_SHORTEST_TOKEN, _LONGEST_WORD = 8, 20


def is_token(word: bytes) -> bool:
    """Return whether a word looks like a token, and not like a name or a version."""
    if len(word) < _SHORTEST_TOKEN:
        return False
    if len(word) >= _LONGEST_WORD:
        return True
    humps = len(re.findall(rb"[a-z][A-Z]", word))
    return humps > 1 or bool(re.search(rb"\d", word) and not re.search(rb"\d\.\d", word))


def spans(data: bytes) -> Iterator[Span]:
    """Yield the spans of the secrets in the text's URLs."""
    for url in _URL.finditer(data):
        if url["user"] not in (None, b"git"):
            yield url.span("user")
        for word in _NAMELESS.finditer(data, *url.span("rest")):
            if is_token(word[word.lastindex or 0]):
                yield word.span(word.lastindex or 0)
    for parameter in _PARAMETER.finditer(data) if b"=" in data else ():
        name, value = parameter["name"], parameter["value"].rstrip(b".:;")
        if value and name not in PUBLIC_NAMES and (SECRET_NAME.search(name) or is_token(value)):
            yield parameter.start("value"), parameter.start("value") + len(value)
