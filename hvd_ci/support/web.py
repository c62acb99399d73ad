"""The HTTP session of all our own clients: its retries, certificates, proxies and timeouts."""

import ipaddress
import ssl
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.auth import AuthBase
from requests.exceptions import ChunkedEncodingError, ContentDecodingError
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import InvalidHeader, MaxRetryError, ReadTimeoutError, SSLError
from urllib3.util import create_urllib3_context

from hvd_ci.guest.retry import retried
from hvd_ci.support import progress, settings

PASSING_FAULTS = (429, 500, 502, 503, 504)
CERTIFICATE_REMEDY = "For a private authority, set HVD_CI_CA_BUNDLE."
_TIMEOUT = (10, 60)


class Bearer(AuthBase):
    """Given as `auth`, because ~/.netrc would replace a plain header."""

    def __init__(self, token: str) -> None:
        self._token = token

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def may_hold_secrets(url: str) -> bool:
    return urlsplit(url).scheme == "https" or (urlsplit(url).scheme == "http" and is_loopback(url))


class RetryPolicy(Retry):
    """Gives up at once where waiting cannot help, or would take longer than `backoff_max`."""

    def allows(self, method: str) -> bool:
        return not self.allowed_methods or method.upper() in self.allowed_methods

    def worth_waiting(self, response: BaseHTTPResponse) -> bool:
        return (self.get_retry_after(response) or 0) <= self.backoff_max

    def get_backoff_time(self) -> float:
        # urllib3 would make the second attempt with no pause.
        return self.backoff_factor * 2.0 ** (len(self.history) - 1)

    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        try:
            return super().get_retry_after(response)
        except InvalidHeader:
            return None

    def increment(
        self,
        method: str | None = None,
        url: str | None = None,
        response: BaseHTTPResponse | None = None,
        error: Exception | None = None,
        *origin: Any,
        **named: Any,
    ) -> "RetryPolicy":
        following = super().increment(method, url, response, error, *origin, **named)
        if response is not None:
            hopeful = self.worth_waiting(response)
        else:
            refused = isinstance(error, SSLError) and not isinstance(error.args[0], ssl.SSLEOFError)
            # urllib3 would repeat even a POST after a proxy's or TLS's fault.
            hopeful = self.allows(method or "") and not refused
        if not hopeful:
            raise MaxRetryError(named["_pool"], url or "", error)
        return following


_DEFAULT_POLICY = RetryPolicy(
    total=3,
    backoff_factor=0.5,
    backoff_max=120,
    allowed_methods=None,
    status_forcelist=PASSING_FAULTS,
    raise_on_status=False,
)


def session_for(url: str, patience: RetryPolicy = _DEFAULT_POLICY) -> requests.Session:
    session = _Session(patience)
    session.headers["User-Agent"] = "hvd-ci"
    # A proxy cannot reach this machine's loopback.
    session.trust_env = not is_loopback(url)
    return session


def broke_off(error: Exception) -> bool:
    """Whether an answer began and did not end, which is after urllib3 has stopped watching."""
    return isinstance(error, ChunkedEncodingError | ContentDecodingError) or any(
        isinstance(reason, ReadTimeoutError | SSLError) for reason in error.args
    )


class _Session(requests.Session):
    def __init__(self, patience: RetryPolicy) -> None:
        super().__init__()
        self._patience = patience
        self.mount("http://", HTTPAdapter(max_retries=patience))
        self.mount("https://", _TrustingBundle(max_retries=patience))

    def request(self, method: Any, url: Any, *rest: Any, **options: Any) -> requests.Response:
        options.setdefault("timeout", _TIMEOUT)
        send = partial(super().request, method, url, *rest, **options)
        attempts = 1 + (self._patience.total or 0) if self._patience.allows(method) else 1
        return retried(send, broke_off, attempts)


class _TrustingBundle(HTTPAdapter):
    """Adds to the authorities of requests: a mirror's own must not shut out GitHub's."""

    @cached_property
    def _context(self) -> ssl.SSLContext:
        context = create_urllib3_context()
        if bundle := settings.ca_bundle():
            file, folder = (None, bundle) if Path(bundle).is_dir() else (bundle, None)
            try:
                context.load_verify_locations(file, folder)
            except OSError as error:
                progress.warn(f"cannot read the certificates in {bundle}: {error.strerror}")
        return context

    def build_connection_pool_key_attributes(self, *request: Any, **named: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*request, **named)
        return host, {**pool, "ssl_context": self._context}
