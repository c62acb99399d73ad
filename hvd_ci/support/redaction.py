"""Hiding the tokens in URLs.

Any URL shows where its password and its query are. Only of one that hvd-ci was given is it known
that each value is private, and that a part of the path may be. So `learn` is told of those.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

from hvd_ci.guest.harness.masking import Span, as_bytes, passwords_in, without

_URL = re.compile(rb"""://(?:(?P<user>[^/\s"]+)@)?(?P<rest>[^\s"'<>`\\]*)""")
# With no scheme before it, since servers and requests quote only the path and the query.
_PARAMETER = re.compile(
    rb"""[?&#](?:amp;)?(?P<name>[\w.%-]{1,64})=(?P<value>[^\s"'<>`\\?&#()\[\],]+)"""
)
# A query or fragment that is only a word, and conda's /t/TOKEN/.
_NAMELESS = re.compile(rb"[?&#](\w+)(?![\w=-])|/t/([\w-]+)/")
_SECRET_NAME = re.compile(rb"token|key|sig|secret|pass|pwd|auth|credential", re.IGNORECASE)
_PUBLIC_NAMES = (b"sha256", b"md5", b"egg", b"subdirectory")
_GIVEN = re.compile(r"""\w://([^\s"]+)""")

# Each is a secret, between the text that stands before and after it in its URL.
_known: set[tuple[bytes, bytes, bytes]] = set()
_SHORTEST_TOKEN, _LONGEST_WORD = 8, 20
_LONGEST_URL = 8192


def _is_token(word: bytes) -> bool:
    """Whether it is more than a word, a name or a version."""
    if len(word) < _SHORTEST_TOKEN:
        return False
    if len(word) >= _LONGEST_WORD:
        return True
    humps = len(re.findall(rb"[a-z][A-Z]", word))
    return humps > 1 or bool(re.search(rb"\d", word) and not re.search(rb"\d\.\d", word))


def _secrets_in(address: str) -> Iterator[tuple[str, str, str]]:
    """`address` is what follows the scheme."""
    login, at, rest = address.rpartition("@")
    # An @ in a path or query starts a git ref or the like, but a password may hold a slash.
    if at and not re.match(r"[^:]*(:\d+)?[/?#]", login):
        if login != "git":
            yield "", login, f"@{rest[:1]}"
            for password in passwords_in(address):
                if _is_token(as_bytes(password)):
                    yield "", password, ""
        address = rest
    path, *parameters = re.split(r"(?=[?&#])", address)
    for parameter in parameters:
        name, equals, value = parameter[1:].partition("=")
        if not equals:
            if _is_token(as_bytes(name)):
                yield parameter[0], name, ""
        elif as_bytes(name) not in _PUBLIC_NAMES:
            yield f"{parameter[0]}{name}=", value, ""
            if _SECRET_NAME.search(as_bytes(name)) and _is_token(as_bytes(value)):
                yield "", value, ""
    # Only beside its neighbours: alone it may as well be the name of a folder here.
    parts = path.split("/")
    for before, part, after in zip(parts, parts[1:], [*parts[2:], ""], strict=False):
        is_file = not after and re.search(r"\.\w{1,7}(@|$)", part)
        if _is_token(as_bytes(part)) and not is_file and not part.isdigit():
            yield f"{before}/", part, ""
            yield ("/", part, f"/{after}") if after else ("url: /", part, "")


def has_token(url: str) -> bool:
    return not url.startswith("file:") and any(_secrets_in(url.partition("://")[2]))


def learn(text: str) -> None:
    """Take note of the URLs in a setting, an argument or a file of the user's."""
    found = set()
    for url in _GIVEN.finditer(text):
        if not text.endswith("fil", 0, url.start()):
            for before, secret, after in _secrets_in(url[1][:_LONGEST_URL].rstrip("',]}")):
                for spelt in {secret, unquote(secret), quote(secret, safe="%/:")} - {""}:
                    if spelt.isprintable():
                        found.add((as_bytes(before), as_bytes(spelt), as_bytes(after)))
    _known.update(found)


def _known_spans(data: bytes) -> Iterator[Span]:
    for before, secret, after in _known.copy():
        whole, at = before + secret + after, -1
        while (at := data.find(whole, at + 1)) >= 0:
            yield at + len(before), at + len(before) + len(secret)


def spans(data: bytes) -> Iterator[Span]:
    """None of them goes over the end of a line."""
    yield from _known_spans(data)
    for url in _URL.finditer(data):
        if url["user"] not in (None, b"git"):
            yield url.span("user")
        for word in _NAMELESS.finditer(data, *url.span("rest")):
            if _is_token(word[word.lastindex or 0]):
                yield word.span(word.lastindex or 0)
    for parameter in _PARAMETER.finditer(data) if b"=" in data else ():
        name, value = parameter["name"], parameter["value"].rstrip(b".:;")
        if value and name not in _PUBLIC_NAMES and (_SECRET_NAME.search(name) or _is_token(value)):
            yield parameter.start("value"), parameter.start("value") + len(value)


def redact(text: str) -> str:
    data = as_bytes(text)
    found = list(spans(data))
    return without(data, found).decode(errors="surrogateescape") if found else text


class _Redacting:
    """A stream that hides what `learn` was told of. A test's id, with any other URL, stays."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._stream, name)
        return _Redacting(found) if name == "buffer" else found

    def write(self, output: str | bytes) -> int:
        data = as_bytes(output) if isinstance(output, str) else bytes(output)
        if found := list(_known_spans(data)):
            data = without(data, found)
            self._stream.write(
                data.decode(errors="surrogateescape") if isinstance(output, str) else data
            )
        else:
            self._stream.write(output)
        return len(output)


@contextmanager
def redacting_the_terminal() -> Iterator[None]:
    streams = sys.stdout, sys.stderr
    sys.stdout, sys.stderr = (stream and _Redacting(stream) for stream in streams)
    try:
        yield
    finally:
        sys.stdout, sys.stderr = streams
