"""Hide the tokens in URLs.

Any URL shows where its password and its query are. Only of one that hvd-ci was given is it known
that each value is private, and that a part of the path may be. So `learn` is told of those.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

from hvd_ci.guest.harness.protocol import urls
from hvd_ci.guest.harness.protocol.masking import Span, as_bytes, passwords_in, without
from hvd_ci.guest.harness.protocol.urls import PUBLIC_NAMES, SECRET_NAME, is_token

_GIVEN = re.compile(r"""\w://([^\s"]+)""")

# Each is a secret, between the text that stands before and after it in its URL.
_known: set[tuple[bytes, bytes, bytes]] = set()
_LONGEST_URL = 8192


def _secrets_in(address: str) -> Iterator[tuple[str, str, str]]:
    """Yield each secret in a URL without its scheme, between the text before and after it."""
    login, at, rest = address.rpartition("@")
    # An @ in a path or query starts a git ref or the like, but a password may hold a slash.
    if at and not re.match(r"[^:]*(:\d+)?[/?#]", login):
        if login != "git":
            yield "", login, f"@{rest[:1]}"
            for password in passwords_in(address):
                if is_token(as_bytes(password)):
                    yield "", password, ""
        address = rest
    path, *parameters = re.split(r"(?=[?&#])", address)
    for parameter in parameters:
        name, equals, value = parameter[1:].partition("=")
        if not equals:
            if is_token(as_bytes(name)):
                yield parameter[0], name, ""
        elif as_bytes(name) not in PUBLIC_NAMES:
            yield f"{parameter[0]}{name}=", value, ""
            if SECRET_NAME.search(as_bytes(name)) and is_token(as_bytes(value)):
                yield "", value, ""
    # Only beside its neighbours: alone it may as well be the name of a folder here.
    parts = path.split("/")
    for before, part, after in zip(parts, parts[1:], [*parts[2:], ""], strict=False):
        is_file = not after and re.search(r"\.\w{1,7}(@|$)", part)
        if is_token(as_bytes(part)) and not is_file and not part.isdigit():
            yield f"{before}/", part, ""
            yield ("/", part, f"/{after}") if after else ("url: /", part, "")


def has_token(url: str) -> bool:
    return not url.startswith("file:") and any(_secrets_in(url.partition("://")[2]))


def learn(text: str) -> None:
    """Take note of the URLs in a setting, an argument or a file of the user's."""
    secrets = set()
    for url in _GIVEN.finditer(text):
        if not text.endswith("fil", 0, url.start()):
            for before, secret, after in _secrets_in(url[1][:_LONGEST_URL].rstrip("',]}")):
                for spelt in {secret, unquote(secret), quote(secret, safe="%/:")} - {""}:
                    if spelt.isprintable():
                        secrets.add((as_bytes(before), as_bytes(spelt), as_bytes(after)))
    _known.update(secrets)


def _known_spans(data: bytes) -> Iterator[Span]:
    for before, secret, after in _known.copy():
        whole, at = before + secret + after, -1
        while (at := data.find(whole, at + 1)) >= 0:
            yield at + len(before), at + len(before) + len(secret)


def spans(data: bytes) -> Iterator[Span]:
    """Yield where the tokens are. No span goes over the end of a line."""
    yield from _known_spans(data)
    yield from urls.spans(data)


def redact(text: str) -> str:
    """Return the text with the tokens in its URLs hidden."""
    data = as_bytes(text)
    secrets = list(spans(data))
    return without(data, secrets).decode(errors="surrogateescape") if secrets else text


class _Redacting:
    """A stream that hides what `learn` was told of. A test's id, with any other URL, stays."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._stream, name)
        return _Redacting(attribute) if name == "buffer" else attribute

    def write(self, output: str | bytes) -> int:
        data = as_bytes(output) if isinstance(output, str) else bytes(output)
        if secrets := list(_known_spans(data)):
            data = without(data, secrets)
            self._stream.write(
                data.decode(errors="surrogateescape") if isinstance(output, str) else data
            )
        else:
            self._stream.write(output)
        return len(output)


@contextmanager
def redact_terminal() -> Iterator[None]:
    """Hide known tokens in all that the block prints."""
    streams = sys.stdout, sys.stderr
    sys.stdout, sys.stderr = (stream and _Redacting(stream) for stream in streams)
    try:
        yield
    finally:
        sys.stdout, sys.stderr = streams
