"""Download a file of a suite's `data`."""

import threading
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

import requests
import urllib3

from hvd_ci.guest.retry import retried
from hvd_ci.matrix.model import Data
from hvd_ci.support import digests, web
from hvd_ci.support.errors import Failed, Unavailable
from hvd_ci.support.files import make_room


def download(data: Data, stored: Path, where: str, cancelled: threading.Event) -> None:
    """Save the file as `stored`, if it has the right hash. `where` is its place in the matrix."""
    partial = make_room(stored.with_suffix(".partial"))
    try:
        sha256 = retried(lambda: _save(data.url, partial, cancelled), _broke_off)
        if sha256 != data.sha256:
            raise Failed(
                f"{where}: {data.url} has the sha256 {sha256}, and not {data.sha256}",
                "If that is the file you mean, write its hash there.",
            )
        partial.chmod(0o444)
        partial.replace(make_room(stored))
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise _unavailable(f"{where}: cannot fetch {data.url}", error) from None
    finally:
        partial.unlink(missing_ok=True)


def _blocks_at(url: str) -> Iterator[bytes]:
    if urlsplit(url).scheme == "file":
        yield from digests.read_blocks(Path(unquote(urlsplit(url).path)))
        return
    # The bytes that curl would save: some servers call a .gz file an encoding.
    with (
        web.session_for(url) as session,
        session.get(url, stream=True, headers={"Accept-Encoding": "identity"}) as response,
    ):
        response.raise_for_status()
        yield from response.raw.stream(digests.BLOCK_BYTES, decode_content=False)


def _save(url: str, file: Path, cancelled: threading.Event) -> str:
    def blocks() -> Iterator[bytes]:
        for block in _blocks_at(url):
            if cancelled.is_set():
                raise Failed("the run was interrupted")
            yield block

    return digests.save(blocks(), file)


def _broke_off(error: Exception) -> bool:
    # Up to an answer's headers, requests wraps these, and has tried again itself.
    return isinstance(error, urllib3.exceptions.HTTPError)


def _unavailable(what: str, error: Exception) -> Unavailable:
    # An error's own text can hold the signed address that a redirect led to.
    remedy = "Check the `url`. A password for its host belongs in ~/.netrc."
    if isinstance(error, requests.exceptions.SSLError):
        return Unavailable(f"{what}: there is no secure connection", web.CERTIFICATE_REMEDY)
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return Unavailable(f"{what}: the server answers {error.response.status_code}", remedy)
    reason = getattr(error, "strerror", None) or type(error).__name__
    return Unavailable(f"{what}: {reason}", remedy)
